import java.nio.channels.FileChannel;
import java.nio.file.Path;
import java.util.stream.IntStream;
import java.util.zip.CRC32;

/** Work FILE: compiled code that faults, garbage, threads, a mapped file and a child process. */
public class Work {
    static int overflow(int depth) {
        return overflow(depth + 1) + 1;
    }

    static int length(int n) {
        String text = n % 50000 == 49999 ? null : "item " + n;
        try {
            return text.length();
        } catch (NullPointerException error) {
            return -1;
        }
    }

    public static void main(String[] arguments) throws Exception {
        System.out.println(IntStream.range(0, 2000000).parallel().map(Work::length).sum());
        try {
            overflow(0);
        } catch (StackOverflowError error) {
            System.out.println("overflowed");
        }
        System.gc();
        try (FileChannel file = FileChannel.open(Path.of(arguments[0]))) {
            CRC32 checksum = new CRC32();
            checksum.update(file.map(FileChannel.MapMode.READ_ONLY, 0, file.size()));
            System.out.println(checksum.getValue());
        }
        System.out.println(new ProcessBuilder("sh", "-c", "exit 5").start().waitFor());
    }
}
