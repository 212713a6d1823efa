import { post } from "./api.js";
import { byId } from "./dom.js";

const dialog = byId("editor");
const form = dialog.querySelector("form");
const list = (text) => text.split(",").map((part) => part.trim()).filter(Boolean);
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

export function openEditor(task = { priority_level: 5 }) {
  editing = task.id;
  byId("editor-title").textContent = editing ? `Edit task ${editing}` : "New task";
  for (const name in READERS) form.elements[name].value = [task[name] ?? ""].flat().join(", ");
  before = Object.fromEntries(new FormData(form));
  dialog.showModal();
}

form.elements.cancel.addEventListener("click", () => dialog.close());
form.addEventListener("submit", async (event) => {
  event.preventDefault();
  // Only what was changed is sent, so that an edit does not undo what happened while the form was open.
  const changed = [...new FormData(form)].filter(([name, text]) => text !== before[name]);
  const fields = Object.fromEntries(changed.map(([name, text]) => [name, READERS[name](text)]));
  if (!changed.length || (await post(editing ? `api/tasks/${editing}` : "api/tasks", fields))) dialog.close();
});
