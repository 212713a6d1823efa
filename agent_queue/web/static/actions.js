// What a person does to a task. Each says what the page showed, so that it never acts on a state that nobody saw.

import { post } from "./api.js";
import { tell } from "./notices.js";
import { counted } from "./parts.js";
import { closeTask } from "./route.js";

export const steer = (id, wish) => post(`api/tasks/${id}`, wish);
const named = (ids) => ids.map((id) => `#${id}`).join(", ");

const childrenOf = ({ progress }) =>
  progress ? ` That goes for the ${counted(progress.total, "task")} in it too.` : "";

export async function move(task, status) {
  const { id, status: was } = task;
  const stopsWork =
    ["cancelled", "failed"].includes(status) && (task.progress || ["in-progress", "merging"].includes(was));
  if (stopsWork && !confirm(`Stop task ${id}? It is marked ${status}.${childrenOf(task)}`)) return;
  if (was === "completed" && status === "pending") return reopen(id);
  if (status !== "completed") return steer(id, { status, was });
  if (!confirm(`Mark task ${id} as done? Its box is ticked, and the tasks that wait for it start.`)) return;
  if (await steer(id, { status, was })) tell(`Task ${id} is marked done.`, { undo: () => reopen(id) });
}

export async function reopen(id) {
  if (await post(`api/tasks/${id}/reopen`)) tell(`Task ${id} is waiting again.`);
}

export async function revert(id) {
  if (!confirm(`Revert task ${id}? Its change is undone behind the check, and the task is held.`)) return;
  tell(`Reverting task ${id}…`);
  tellOutcome(await post(`api/tasks/${id}/revert`), `Task ${id} is reverted.`);
}

export function assign(task) {
  const agent = prompt("Reserve it for which agent? Leave this empty for any.", task.assigned_to ?? "");
  if (agent !== null) steer(task.id, { agent });
}

export async function remove(task) {
  const { id, dependants, status } = task;
  const isNeeded = dependants.length > 0 && status !== "completed";
  const warning = isNeeded
    ? ` ${counted(dependants.length, "task")} will go on waiting for it: ${named(dependants)}.`
    : "";
  if (
    confirm(`Delete task ${id}? It is taken off the board, and its work is kept.${childrenOf(task)}${warning}`) &&
    (await post("delete", { task_id: id }))
  )
    closeTask();
}

export async function approve(path, wish) {
  tellOutcome(await post(path, wish), "Approved.");
}

function tellOutcome(outcome, words) {
  if (!outcome) return;
  if (outcome.message) tell(`${outcome.message}. Next: ${outcome.hint}`, { isBad: true });
  else if (outcome.status === "queued") tell("It is on its way through the check.");
  else tell(outcome.status === "pull_request" ? "It waits in a pull request." : words);
}
