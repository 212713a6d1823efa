import { post } from "./api.js";
import { byId } from "./dom.js";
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
let editing;
let before;

export function openEditor(task = { priority_level: 5, files: [], declared_files: [] }) {
  const values = { ...task, files: task.declared_files };
  const named = task.files.filter((path) => !task.declared_files.includes(path));
  editing = task.id;
  byId("editor-title").textContent = editing ? `Edit task ${editing}` : "New task";
  byId("named-files").textContent = named.length
    ? `Its text also names ${named.join(", ")}. Reword it to drop those.`
    : "";
  for (const name in READERS) form.elements[name].value = [values[name] ?? ""].flat().join(", ");
  before = Object.fromEntries(new FormData(form));
  dialog.showModal();
  raise();
}

// Only these are sent, so that an edit does not undo what happened while the form was open.
const changes = () => [...new FormData(form)].filter(([name, text]) => text !== before[name]);

function leave(event) {
  event.preventDefault();
  if (!changes().length || confirm("Discard what you have typed?")) dialog.close();
}

form.elements.cancel.addEventListener("click", leave);
dialog.addEventListener("keydown", (event) => event.key === "Escape" && leave(event));
form.addEventListener("submit", async (event) => {
  event.preventDefault();
  const fields = Object.fromEntries(changes().map(([name, text]) => [name, READERS[name](text)]));
  if (!changes().length) return dialog.close();
  const task = await post(editing ? `api/tasks/${editing}` : "api/tasks", fields);
  if (!task) return;
  dialog.close();
  tell(editing ? `Task ${task.id} is saved.` : `Task ${task.id} is added.`);
});
