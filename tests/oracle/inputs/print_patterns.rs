// Parses each line of a file as a regular expression, and prints what became of it.
use regex_syntax::{ast, hir, utf8};

fn main() {
    let path = std::env::args().nth(1).expect("a file of patterns");
    for pattern in std::fs::read_to_string(path).expect("a readable file").lines() {
        let tree = match ast::parse::Parser::new().parse(pattern) {
            Ok(tree) => tree,
            Err(error) => {
                println!("{error}");
                continue;
            }
        };
        println!("{tree} {}", regex_syntax::escape(pattern));
        match hir::translate::Translator::new().translate(pattern, &tree) {
            Ok(translated) => println!("{translated} {translated:?}"),
            Err(error) => println!("{error}"),
        }
    }
    for sequence in utf8::Utf8Sequences::new('a', '\u{2fff}') {
        println!("{sequence:?}");
    }
}
