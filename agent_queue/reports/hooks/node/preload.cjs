// Runs as any Node of a check starts, and waits for a test runner. Each start pays for this file,
// so the rest is loaded only when it is needed.
"use strict";
const EventEmitter = require("events");
const Module = require("module");
const path = require("path");

function attach(runner, ...parts) {
  try {
    return require(`./${runner}.cjs`)(...parts);
  } catch (error) {
    return undefined; // The tests then run as they would without us.
  }
}

function watchModules() {
  const load = Module._load;
  let mocha;
  Module._load = function (request) {
    const loaded = load.apply(this, arguments);
    if (request === "@jest/test-result") {
      return attach("jest", loaded, arguments[1]) || loaded;
    }
    if (!mocha && /mocha(\.c?js)?$/.test(request) && typeof loaded === "function" && loaded.Runner) {
      mocha = loaded;
      attach("mocha", mocha);
    }
    return loaded;
  };
}

// Asking node:test for a reporter would crash a script that names its own, so we listen to its
// stream of events.
function watchStreams() {
  const init = EventEmitter.init;
  EventEmitter.init = function () {
    const result = init.apply(this, arguments);
    if (this.constructor && this.constructor.name === "TestsStream") {
      attach("node-test", this);
    }
    return result;
  };
}

// Our shim for `node` took itself off PATH, and a script of npm may yet replace NODE_OPTIONS.
function restoreShims() {
  const shims = path.join(__dirname, "..", "bin");
  if (process.env.PATH && !process.env.PATH.includes(shims)) {
    process.env.PATH = shims + path.delimiter + process.env.PATH;
  }
}

// A runner's worker threads load this file even after it has left the variable.
if (/preload\.cjs/.test(process.env.NODE_OPTIONS)) {
  restoreShims();
  watchStreams();
  watchModules();
  if (process.env.NODE_TEST_CONTEXT) {
    attach("node-test");
  } else if (/[\\/]vitest(\.mjs)?$/.test(process.argv[1])) {
    attach("vitest");
  } else if (/[\\/]jest(\.js)?$/.test(process.argv[1])) {
    attach("jest-selection");
  }
}
