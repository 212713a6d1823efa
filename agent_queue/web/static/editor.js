import { post } from "./api.js";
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
let editing; // the task's id, the files that its text names, and what the form held at first

const typed = () => Object.fromEntries(new FormData(form));

export function openEditor(task = { priority_level: 5, files: [], declared_files: [] }) {
  const values = { ...task, files: task.declared_files };
  const named = task.files.filter((path) => !task.declared_files.includes(path));
  for (const name in READERS) form.elements[name].value = [values[name] ?? ""].flat().join(", ");
  show({ id: task.id, named, before: typed() });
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

function leave(event) {
  event.preventDefault();
  if (!changes().length || confirm("Discard what you have typed?")) dialog.close();
}

async function mayInterrupt(id, fields) {
  if (!id || !("title" in fields || "description" in fields)) return true;
  const preview = await post(`api/tasks/${id}/preview-edit`, fields);
  return preview && (!preview.warning || confirm(`${preview.warning} Save it?`));
}

async function save() {
  const { id } = editing;
  const fields = Object.fromEntries(changes().map(([name, text]) => [name, READERS[name](text)]));
  if (!changes().length) return dialog.close();
  if (!(await mayInterrupt(id, fields))) return;
  const task = await post(id ? `api/tasks/${id}` : "api/tasks", fields);
  if (!task) return;
  dialog.close();
  tell(id ? `Task ${task.id} is saved.` : `Task ${task.id} is added.`);
}

form.elements.cancel.addEventListener("click", leave);
dialog.addEventListener("keydown", (event) => event.key === "Escape" && leave(event));
dialog.addEventListener("close", () => keep("editor", null));
form.addEventListener("input", () => keep("editor", { editing, typed: typed() }));
form.addEventListener("submit", (event) => (event.preventDefault(), save()));
