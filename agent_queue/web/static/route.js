// The address holds the view and the open task, as in #board/3, so that Back closes the panel.

export function current() {
  const [view, id] = location.hash.slice(1).split("/");
  return { view, id: Number(id) || null };
}

function go(hash, how, state) {
  history[how](state, "", location.pathname + hash);
  dispatchEvent(new Event("hashchange"));
}

export const startAt = (view) => go(`#${view}`, "replaceState", null);

export function openTask(id) {
  const { view, id: open } = current();
  if (open) go(`#${view}/${id}`, "replaceState", history.state);
  else go(`#${view}/${id}`, "pushState", { isOurs: true });
}

export function closeTask() {
  if (!current().id) return;
  if (history.state?.isOurs) history.back();
  else startAt(current().view);
}
