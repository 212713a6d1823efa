// Has Jest run only the chosen files. It reads each further argument as a pattern for a test's path.
"use strict";

const { selection } = require("./journal.cjs");

module.exports = () => {
  if (selection()) {
    process.argv.push("--passWithNoTests", ...selection().map((path) => path.replace(/[^\w/]/g, ".")));
  }
};
