// Reports Mocha's results from its runner's events. Mocha has room for one reporter, which stays
// the project's.
"use strict";
const { resolve } = require("path");
const { Journal, isChosen, isWithdrawn, selection, silent, titlePattern, withdraw } = require("./journal.cjs");

let outermost;
let loadError;

// The first Mocha to load files is the outermost. One that is merely imported may yet start itself
// again with flags.
const claim = silent((mocha) => {
  if (isWithdrawn()) {
    return;
  }
  outermost = mocha;
  if (selection()) {
    // Files that are not named like tests may hold hooks that the others need.
    mocha.files = mocha.files.filter((file) => isChosen(file) || /helper|setup|common|hook|fixture|init/.test(file));
    mocha.bail(false);
  }
  if (titlePattern() && !mocha.options.grep) {
    mocha.grep(new RegExp(titlePattern()));
  }
  withdraw();
  let loading;
  mocha.suite.on("pre-require", (context, file) => {
    loading = file && resolve(file);
  });
  mocha.suite.on("post-require", () => {
    loading = undefined;
  });
  const recordUnloaded = () => loading && new Journal().add(loading, "", "not_loaded", loadError);
  process.on("exit", silent(recordUnloaded));
});

const listen = silent((runner) => {
  const journal = new Journal();
  const folder = process.cwd();
  const names = new WeakMap();
  const record = (status) =>
    silent((test, error) => {
      const file = resolve(folder, test.file || (test.parent && test.parent.file) || "");
      if (names.has(test)) {
        journal.add(file, names.get(test), status, error); // A test that has passed may still fail.
      } else {
        names.set(test, journal.addTest(file, test.titlePath(), status, error));
      }
    });
  runner.on("pass", record("passed"));
  runner.on("fail", record("failed"));
  runner.on("pending", record("skipped"));
});

module.exports = (Mocha) => {
  const { loadFilesAsync, run } = Mocha.prototype;
  if (loadFilesAsync) {
    Mocha.prototype.loadFilesAsync = function () {
      claim(this);
      return loadFilesAsync.apply(this, arguments).catch((error) => {
        loadError = error;
        throw error;
      });
    };
  }
  Mocha.prototype.run = function () {
    claim(this);
    const runner = run.apply(this, arguments);
    if (this === outermost) {
      listen(runner);
    }
    return runner;
  };
};
