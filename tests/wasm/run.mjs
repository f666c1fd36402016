// Runs views.rs: node tests/wasm/run.mjs wasm_views.wasm
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";

const { instance } = await WebAssembly.instantiate(readFileSync(process.argv[2]));
assert.equal(instance.exports.last_of_a_large_copy(), 3999 + 2499);
console.log("A large copy works on wasm32");
