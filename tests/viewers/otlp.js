// node otlp.js FILE: checks each line against OpenTelemetry's .proto files and the rules of OTLP's
// JSON encoding, and prints how many spans there were.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import protobuf from "protobufjs";

const PROTOS = new URL(
  "node_modules/@opentelemetry/otlp-grpc-exporter-base/build/protos/",
  import.meta.url,
);
const ID_DIGITS = { traceId: 32, spanId: 16, parentSpanId: 16 };
const SCALARS = {
  string: (value) => typeof value === "string",
  bool: (value) => typeof value === "boolean",
  double: (value) => Number.isFinite(value),
  uint32: (value) => value === value >>> 0,
  int64: (value) => String(BigInt.asIntN(64, BigInt(value))) === value,
  fixed64: (value) => String(BigInt.asUintN(64, BigInt(value))) === value,
  bytes: (value, name) =>
    /^[0-9a-f]+$/.test(value) && /[^0]/.test(value) && value.length === ID_DIGITS[name],
};

let spans = 0;

function checkField(field, value) {
  const type = field.resolvedType;
  if (type instanceof protobuf.Type) return checkMessage(type, value);
  const valid = type
    ? Object.values(type.values).includes(value)
    : SCALARS[field.type](value, field.name);
  assert(valid, `${field.fullName} can't be ${JSON.stringify(value)}`);
}

function checkMessage(type, message) {
  assert.equal(message?.constructor, Object, `${type.name} is not an object`);
  if (type.name === "Span") spans++;
  for (const { oneof } of type.oneofsArray)
    assert.equal(oneof.filter((name) => name in message).length, 1);
  for (const [name, value] of Object.entries(message)) {
    const field = type.fields[name];
    assert(field, `${type.name} has no field ${name}`);
    assert.equal(Array.isArray(value), field.repeated, field.fullName);
    for (const item of field.repeated ? value : [value]) checkField(field, item);
  }
}

const root = new protobuf.Root();
root.resolvePath = (_, path) => fileURLToPath(new URL(path, PROTOS));
root.loadSync("opentelemetry/proto/collector/trace/v1/trace_service.proto").resolveAll();
for (const line of readFileSync(process.argv[2], "utf8").trimEnd().split("\n")) {
  checkMessage(root.lookupType("ExportTraceServiceRequest"), JSON.parse(line));
}
console.log(spans);
