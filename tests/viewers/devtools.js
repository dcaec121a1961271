// node devtools.js FILE: imports a trace with the engine of Chrome's DevTools, and prints each
// thread with the call paths that it found there.
import { readFileSync } from "node:fs";

// The engine is written for browsers newer than Node 18.
globalThis.CustomEvent ??= class extends Event {};
Array.prototype.toSorted ??= function (order) {
  return [...this].sort(order);
};
await import("@paulirish/trace_engine/analyze-trace.mjs");
const { TraceModel } = await import("@paulirish/trace_engine");

const model = TraceModel.Model.createWithAllHandlers();
await model.parse(JSON.parse(readFileSync(process.argv[2], "utf8")).traceEvents);
const { Meta, Renderer } = model.parsedTrace().data;

function pathsFrom(node, above) {
  if (node.entry.ph !== "X") return [];
  const path = [...above, node.entry.name];
  return [path, ...node.children.flatMap((child) => pathsFrom(child, path))];
}

const threads = [...Renderer.processes].flatMap(([pid, { threads }]) =>
  [...threads.values()].map((thread) => ({
    process: Meta.processNames.get(pid)?.args.name,
    name: thread.name,
    paths: [...(thread.tree?.roots ?? [])].flatMap((root) => pathsFrom(root, [])),
  })),
);
console.log(JSON.stringify(threads.filter((thread) => thread.paths.length)));
