// work.js OUTPUT: hot code, exceptions, a worker thread, a child process and the thread pool.
const { execFileSync } = require('child_process');
const { createHash } = require('crypto');
const fs = require('fs');
const { Worker, isMainThread, parentPort } = require('worker_threads');
const zlib = require('zlib');

const fibonacci = (n) => (n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2));
const overflow = () => overflow() + 1;

if (isMainThread) {
  try {
    overflow();
  } catch (error) {
    console.log(error.message);
  }
  console.log(execFileSync('echo', ['from a child']).toString().trim());
  const text = JSON.stringify(Array.from({ length: 20000 }, (_, n) => ({ n, name: `item ${n}` })));
  console.log(createHash('sha256').update(text).digest('hex'));
  new Worker(__filename).on('message', (result) => {
    console.log(result);
    zlib.gzip(text, (_, packed) => fs.writeFileSync(process.argv[2], packed));
  });
} else {
  parentPort.postMessage(fibonacci(30));
}
