// Reports Vitest's results. A `--reporter` flag would replace those of the project's configuration,
// so we take the state from whichever built-in reporter starts first.
"use strict";
const { realpathSync } = require("fs");
const { dirname, join } = require("path");
const { pathToFileURL } = require("url");
const { Journal, open, selection, silent, titleFlags, withdraw } = require("./journal.cjs");

const STATUSES = { pass: "passed", fail: "failed" };

function messagesOf(task) {
  const errors = (task.result && task.result.errors) || [];
  return errors.map((error) => error.message).join("\n");
}

function recordTasks(journal, path, tasks, parents) {
  for (const task of tasks) {
    const titles = [...parents, task.name];
    if (!task.tasks) {
      journal.addTest(path, titles, STATUSES[task.result && task.result.state] || "skipped", messagesOf(task));
      continue;
    }
    recordTasks(journal, path, task.tasks, titles);
    if (messagesOf(task)) {
      journal.addTest(path, titles, "failed", messagesOf(task));
    }
  }
}

function record(vitest) {
  open();
  for (const file of vitest.state.getFiles()) {
    const journal = new Journal(file.projectName);
    recordTasks(journal, file.filepath, file.tasks, []);
    if (messagesOf(file)) {
      journal.add(file.filepath, "", file.tasks.length ? "failed" : "not_loaded", messagesOf(file));
    }
  }
}

function watch(reporters) {
  let started = false;
  for (const { prototype } of Object.values(reporters)) {
    const onInit = prototype.onInit;
    prototype.onInit = function (vitest) {
      if (!started) {
        started = true;
        process.on("exit", silent(record).bind(null, vitest));
      }
      return onInit && onInit.apply(this, arguments);
    };
  }
}

async function findReporters(folder) {
  // The older of these two places warns when a newer version imports it.
  for (const name of ["node.js", "reporters.js"]) {
    const { ReportersMap } = await import(pathToFileURL(join(folder, "dist", name)).href);
    if (ReportersMap) {
      return ReportersMap;
    }
  }
  return {};
}

module.exports = () => {
  const folder = dirname(realpathSync(process.argv[1]));
  if (require(join(folder, "package.json")).name === "vitest") {
    withdraw();
    if (selection()) {
      process.argv.push("--passWithNoTests", ...titleFlags(), ...selection());
    }
    findReporters(folder).then(watch).catch(() => {});
  }
};
