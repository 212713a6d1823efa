// Reports Jest's results as its scheduler adds them up. Flags would replace the project's reporters
// or output file.
"use strict";
const { Journal, silent, withdraw } = require("./journal.cjs");

const record = silent((file) => {
  const journal = new Journal(file.displayName && file.displayName.name);
  for (const test of file.testResults) {
    const status = ["passed", "failed"].includes(test.status) ? test.status : "skipped";
    journal.addTest(file.testFilePath, [...test.ancestorTitles, test.title], status, test.failureMessages.join("\n"));
  }
  if (file.testExecError) {
    const status = file.testResults.length ? "failed" : "not_loaded";
    journal.add(file.testFilePath, "", status, file.testExecError.message || file.failureMessage);
  }
});

module.exports = (original, importer) => {
  if (!/@jest[\\/]core[\\/]/.test(importer.filename)) {
    return original;
  }
  withdraw();
  const addResult = (total, file) => {
    record(file);
    return original.addResult(total, file);
  };
  return Object.create(original, { addResult: { value: addResult, enumerable: true } });
};
