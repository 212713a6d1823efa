import { ask, post } from "./api.js";
import { byId } from "./dom.js";
import { keep, kept } from "./drafts.js";
import { raise, tell } from "./notices.js";

const dialog = byId("editor");
const form = dialog.querySelector("form");
const list = (text) =>
  text
    .split(",")
    .map((part) => part.trim())
    .filter(Boolean);
const READERS = {
  title: String,
  description: String,
  tags: list,
  files: list,
  depends_on: (text) => (text.match(/\d+/g) ?? []).map(Number),
  priority_level: Number,
};
// The task's id, the files that its text names, and what the task and the form held at first. A form tidies line ends.
let editing = null;

const typed = () => Object.fromEntries(new FormData(form));

function stored(task) {
  const values = { ...task, files: task.declared_files };
  return Object.fromEntries(Object.keys(READERS).map((name) => [name, [values[name] ?? ""].flat().join(", ")]));
}

export function openEditor(task = { priority_level: 5, files: [], declared_files: [] }) {
  const named = task.files.filter((path) => !task.declared_files.includes(path));
  for (const name in READERS) form.elements[name].value = stored(task)[name];
  show({ id: task.id, named, before: typed(), stored: stored(task) });
}

export function restoreEditor() {
  const left = kept("editor");
  if (!left || dialog.open) return;
  for (const name in READERS) form.elements[name].value = left.typed[name];
  show(left.editing);
}

function show(subject) {
  editing = subject;
  byId("editor-title").textContent = editing.id ? `Edit task ${editing.id}` : "New task";
  byId("named-files").textContent = editing.named.length
    ? `Its text also names ${editing.named.join(", ")}. Reword it to drop those.`
    : "";
  dialog.showModal();
  raise();
}

// Only these are sent, so that an edit does not undo what happened while the form was open.
const changes = () => [...new FormData(form)].filter(([name, text]) => text !== editing.before[name]);

function finish() {
  editing = null;
  keep("editor", null);
  dialog.close();
}

function leave() {
  if (!changes().length || confirm("Discard what you have typed?")) finish();
  else if (!dialog.open) show(editing);
}

async function mayOverwrite({ id, stored: atFirst }, fields) {
  if (!id) return true;
  const task = await ask(`api/tasks/${id}`);
  if (!task) return false;
  const now = stored(task);
  const news = Object.keys(fields).filter((name) => now[name] !== atFirst[name]);
  const texts = news.map((name) => now[name].slice(0, 300) || "(nothing)").join("\n\n");
  return !news.length || confirm(`While you were editing, task ${id} was changed to:\n\n${texts}\n\nReplace that?`);
}

async function mayInterrupt(id, fields) {
  if (!id || !("title" in fields || "description" in fields)) return true;
  const preview = await post(`api/tasks/${id}/preview-edit`, fields);
  return preview && (!preview.warning || confirm(`${preview.warning} Save it?`));
}

async function save() {
  const subject = editing;
  const { id } = subject;
  const fields = Object.fromEntries(changes().map(([name, text]) => [name, READERS[name](text)]));
  if (!changes().length) return finish();
  if (!(await mayOverwrite(subject, fields)) || !(await mayInterrupt(id, fields))) return;
  const task = await post(id ? `api/tasks/${id}` : "api/tasks", fields);
  if (!task) return;
  if (editing === subject) finish();
  tell(id ? `Task ${task.id} is saved.` : `Task ${task.id} is added.`);
}

form.elements.cancel.addEventListener("click", leave);
dialog.addEventListener("keydown", (event) => event.key === "Escape" && (event.preventDefault(), leave()));
// A phone's Back closes a dialog with no key, and cannot always be refused.
dialog.addEventListener("close", () => editing && !dialog.open && leave());
form.addEventListener("input", () => keep("editor", { editing, typed: typed() }));
form.addEventListener("submit", (event) => (event.preventDefault(), save()));
