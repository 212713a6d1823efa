// The file to which the outermost test runner of this process writes its results.
"use strict";
// A test may mock any of these later.
const { openSync, readFileSync, realpathSync, writeSync } = require("fs");
const { join } = require("path");
const { stringify } = JSON;

const FOLDER = join(__dirname, "..");
const FILE = join(FOLDER, "results", `${process.pid}-${Date.now()}.jsonl`);
let descriptor;
let withdrawn = false;

// Returns the function with its errors dropped, since nothing of ours may fail a test.
function silent(action) {
  return function () {
    try {
      return action.apply(this, arguments);
    } catch (error) {
      return undefined;
    }
  };
}

// Takes our entries out of the environment, so that no runner that a test starts will report.
const withdraw = silent(() => {
  withdrawn = true;
  const additions = JSON.parse(readFileSync(join(FOLDER, "additions.json"), "utf8"));
  for (const [name, [entry, separator]] of Object.entries(additions)) {
    const value = process.env[name];
    if (value === entry) {
      delete process.env[name];
    } else if (value) {
      process.env[name] = value.split(entry + separator).join("").split(separator + entry).join("");
    }
  }
});

// Returns whether a runner has started in this process, in which case any other was started by a
// test.
function isWithdrawn() {
  return withdrawn;
}

// Creates the file, which says that a runner has looked for tests.
const open = silent(() => {
  if (descriptor === undefined) {
    descriptor = openSync(FILE, "a");
  }
});

// Returns the files and folders whose tests are to run, or nothing in an ordinary check.
const selection = silent(() => JSON.parse(readFileSync(join(FOLDER, "only.json"), "utf8")));

// Returns a pattern for the titles of the chosen tests, or nothing if whole files are to run.
const titlePattern = silent(() => JSON.parse(readFileSync(join(FOLDER, "titles.json"), "utf8")));

// Returns the flags by which Jest and Vitest are told the chosen titles.
function titleFlags() {
  const hasOwnFilter = process.argv.some((argument) => /^(-t$|--test-?name-?pattern)/i.test(argument));
  return titlePattern() && !hasOwnFilter ? [`--testNamePattern=${titlePattern()}`] : [];
}

function isChosen(path) {
  const chosen = selection();
  return !chosen || chosen.some((each) => `${realpathSync(path)}/`.startsWith(`${each}/`));
}

function messageOf(error) {
  const text = String((error && error.message) || error || "");
  // Half of a surrogate pair would make the line unreadable.
  return Buffer.from(text.replace(/\n\s+at .*/g, "")).toString();
}

// The results of one run. A `project` is one of several configurations under which the same file
// may run.
class Journal {
  constructor(project) {
    this.interpreter = `${process.execPath} ${project || ""}`;
    this.counts = new Map();
    open();
  }

  // Tests of one file may share a title, so the later ones are numbered.
  addTest(path, titles, status, error) {
    const name = Buffer.from(titles.join(" > ")).toString();
    const count = (this.counts.get(`${path}\0${name}`) || 0) + 1;
    this.counts.set(`${path}\0${name}`, count);
    const numbered = count === 1 ? name : `${name} #${count}`;
    this.add(path, numbered, status, error);
    return numbered;
  }

  add(path, name, status, error) {
    const entry = { interpreter: this.interpreter, path, name, status, message: messageOf(error) };
    writeSync(descriptor, `${stringify(entry)}\n`);
  }
}

module.exports = { Journal, isChosen, isWithdrawn, open, selection, silent, titleFlags, titlePattern, withdraw };
