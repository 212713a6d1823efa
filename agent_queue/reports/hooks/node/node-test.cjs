// Reports the results of node:test. Under `node --test` each file has a process of its own, which
// reports for itself.
"use strict";
const { fileURLToPath } = require("url");
const { Journal, isChosen, isWithdrawn, silent, withdraw } = require("./journal.cjs");

const IS_CHILD = Boolean(process.env.NODE_TEST_CONTEXT);
const STARTS_CHILDREN = !IS_CHILD && process.execArgv.includes("--test");
const SCRIPT = process.argv[1];
const seen = new Set();
let journal;
let listening = false;

function fileOf(event) {
  if (IS_CHILD || !event.file) {
    return SCRIPT;
  }
  return event.file.startsWith("file:") ? fileURLToPath(event.file) : event.file;
}

function listen(stream) {
  const titles = [];
  const record = (verdict) =>
    silent((event) => {
      const { error, type } = event.details;
      const status = event.skip || event.todo ? "skipped" : verdict;
      const hasOwnFailure = status === "failed" && error.failureType !== "subtestsFailed";
      if (type !== "suite" || hasOwnFailure) {
        seen.add(status);
        const names = [...titles.slice(0, event.nesting), event.name];
        journal.addTest(fileOf(event), names, status, error && (error.cause || error));
      }
    });
  stream.on("test:start", (event) => {
    titles[event.nesting] = event.name;
  });
  stream.on("test:pass", record("passed"));
  stream.on("test:fail", record("failed"));
}

// A file may end badly with no failed test, as when it cannot be imported.
function watchExit() {
  let uncaught;
  process.on("uncaughtExceptionMonitor", (error) => {
    uncaught = error;
  });
  const recordExit = (code) => {
    if ((code || process.exitCode) && !seen.has("failed")) {
      journal.add(SCRIPT, "", seen.size ? "failed" : "not_loaded", uncaught || `The file ended with code ${code}.`);
    }
  };
  process.on("exit", silent(recordExit));
}

// This is called as a child of `node --test` starts, and with each stream of events that node:test
// makes.
module.exports = (stream) => {
  if (!journal) {
    if (isWithdrawn() || STARTS_CHILDREN) {
      return;
    }
    withdraw();
    journal = new Journal();
    if (IS_CHILD && !isChosen(SCRIPT)) {
      process.exit(0);
    }
  }
  if (!stream) {
    watchExit();
  } else if (!listening) {
    listening = true;
    listen(stream);
  }
};
