// What a person does to a task. Each says what the page showed, so that it never acts on a state that nobody saw.

import { ask, post, redraw } from "./api.js";
import { discard, discardSent, draftOf, wordsOf } from "./drafts.js";
import { tell } from "./notices.js";
import { counted } from "./parts.js";
import { closeTask } from "./route.js";

const LISTED = 8; // A browser cuts a long question short.
const UNDER_WAY = ["in-progress", "merging"];

export const steer = (id, wish) => post(`api/tasks/${id}`, wish);

const childrenOf = ({ progress }) =>
  progress ? ` That goes for the ${counted(progress.total, "task")} in it too.` : "";

function listed(heading, lines) {
  if (!lines.length) return null;
  const shown = lines.slice(0, LISTED).map((line) => `• ${line.length > 70 ? `${line.slice(0, 70)}…` : line}`);
  if (lines.length > LISTED) shown.push(`and ${lines.length - LISTED} more`);
  return [heading, ...shown].join("\n");
}

const confirmAll = (...paragraphs) => confirm(paragraphs.filter(Boolean).join("\n\n"));

export async function move(task, status) {
  const { id, status: was } = task;
  if (was === "completed") return askToReopen(task);
  if (status === "completed") return markDone(task);
  const hasStopped = ["failed", "cancelled", "held"].includes(was);
  if (status === "pending" && hasStopped && wordsOf(draftOf(id))) return retryWithNote(task);

  const stopsWork = ["cancelled", "failed"].includes(status) && (task.progress || UNDER_WAY.includes(was));
  if (stopsWork && !confirm(`Stop task ${id}? It is marked ${status}.${childrenOf(task)}`)) return;
  const moved = await steer(id, { status, was });
  if (moved) tell(`Task ${id} is ${moved.status === "pending" ? "waiting again" : moved.status}.`);
}

async function retryWithNote({ id, status: was }) {
  if (was !== "cancelled") return sendWords(id, { was });
  // A cancelled task takes no reply.
  if (await steer(id, { status: "pending", was })) return sendWords(id, {});
}

export async function sendWords(id, shown) {
  const text = wordsOf(draftOf(id));
  if (!(await post(`api/tasks/${id}/reply`, { text, ...shown }))) return;
  discardSent(id, text);
  tell(`Task ${id} goes back to an agent, with what you wrote.`);
  redraw();
}

async function markDone({ id, status: was }) {
  const preview = await ask(`api/tasks/${id}/unlanded`);
  if (!preview) return;
  const { unlanded } = preview;
  const change = unlanded && (await ask(`api/tasks/${id}/diff`));
  const isAgreed = confirmAll(
    `Mark task ${id} as done? Its box is ticked, and the tasks that wait for it start.`,
    unlanded && `${unlanded} Marking it done does not land that work.`,
    listed("It changes:", change?.files.map((file) => file.path) ?? []),
  );
  if (isAgreed && (await steer(id, { status: "completed", was, force: Boolean(unlanded) })))
    tell(`Task ${id} is marked done.`, { offer: { name: "Reopen", act: () => reopen(id) } });
}

export function askToReopen({ id, has_landed: hasLanded }) {
  const isAgreed = confirmAll(
    `Reopen task ${id}? It goes back to Waiting, and an agent does it again.`,
    hasLanded && "What it has landed stays. Revert takes that out, now or later.",
  );
  if (isAgreed) reopen(id);
}

async function reopen(id) {
  if (await post(`api/tasks/${id}/reopen`)) tell(`Task ${id} is waiting again.`);
}

export async function revert(id) {
  const preview = await ask(`api/tasks/${id}/revert`);
  if (!preview) return;
  const commits = preview.commits.map((commit) => commit.slice(0, 10));
  const titled = (tasks) => tasks.map((task) => `#${task.id} ${task.title}`);
  const isAgreed = confirmAll(
    `Revert task ${id}? The revert must pass the check, and the task is then held.`,
    listed(`It undoes ${counted(commits.length, "commit")}:`, commits),
    listed("It holds these, which depend on it and have not landed:", titled(preview.held)),
    listed("It leaves these, which were built on it and have landed:", titled(preview.dependants)),
  );
  if (!isAgreed) return;
  tell(`Reverting task ${id}…`);
  tellOutcome(await post(`api/tasks/${id}/revert`, { shown: preview }), `Task ${id} is reverted.`);
}

export async function resetBreaker(agent) {
  if (await post("api/breakers/reset", { agent })) tell(`${agent} may be given tasks again.`);
}

export function assign(task) {
  const agent = prompt("Reserve it for which agent? Leave this empty for any.", task.assigned_to ?? "");
  if (agent !== null) steer(task.id, { agent });
}

export async function remove(task) {
  const { id, status: was } = task;
  const preview = await ask(`api/tasks/${id}/holding-up`);
  if (!preview) return;
  const isAgreed = confirmAll(
    `Delete task ${id}? It is taken off the board, and its work is kept.${childrenOf(task)}`,
    UNDER_WAY.includes(was) && "It is under way, and is stopped.",
    preview.holding_up && `${preview.holding_up} Deleting it does not let them start.`,
  );
  if (!isAgreed || !(await steer(id, { status: "deleted", was }))) return;
  discard(id);
  tell(`Task ${id} is deleted.`);
  closeTask();
}

export async function approve(path, wish) {
  tellOutcome(await post(path, wish), "Approved.");
}

function tellOutcome(outcome, words) {
  if (!outcome) return;
  if (outcome.status === "needs_approval") tell("The work has changed since it was stopped. Read it again.", { isBad: true });
  else if (outcome.message) tell(`${outcome.message}. Next: ${outcome.hint}`, { isBad: true });
  else if (outcome.status === "queued") tell("It is on its way through the check.");
  else tell(outcome.status === "pull_request" ? "It waits in a pull request." : words);
}
