// Has Jest run only the chosen files. It reads each further argument as a pattern for a test's
// path.
"use strict";

const { selection, titleFlags } = require("./journal.cjs");

module.exports = () => {
  if (selection()) {
    const files = selection().map((path) => path.replace(/[^\w/]/g, "."));
    process.argv.push("--passWithNoTests", "--coverage=false", ...titleFlags(), ...files);
  }
};
