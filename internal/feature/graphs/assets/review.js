// Gives the review queue and the page of a merge their keys. The cursor moves at once and decisions follow in order, so
// nobody waits for the server.
"use strict";

const queue = () => document.getElementById("queue");
const rows = () => [...queue().querySelectorAll("li")];
const cursor = () => queue().querySelector("li.current");
const boxes = () => [...queue().querySelectorAll("[type=checkbox]:enabled")];
const ticked = () => boxes().filter((box) => box.checked);

function goTo(row) {
  row?.focus({ preventScroll: true });
  row?.scrollIntoView({ block: "nearest" });
  mark(row);
}

function mark(row) {
  if (!row) return;
  cursor()?.classList.remove("current");
  row.classList.add("current");
}

const move = (by) => goTo(rows()[rows().indexOf(cursor()) + by] ?? cursor());

// firstFrom is a candidate's row or, if that has left the list, the one that now stands in its place.
function firstFrom(id) {
  const number = (id) => Number(id.split("-").at(-1));
  return rows().find((row) => number(row.id) >= number(id)) ?? rows().at(-1);
}

function redraw(page, at = cursor()?.id) {
  const kept = ticked().map((box) => box.value);
  const typing = document.activeElement.closest(".filters");
  for (const id of ["queue", "tally"]) document.getElementById(id).replaceWith(page.getElementById(id));
  document.getElementById("outcome").replaceChildren(...refusals.splice(0), ...page.getElementById("outcome").children);
  for (const box of boxes()) box.checked = kept.includes(box.value);
  (typing ? mark : goTo)(at ? firstFrom(at) : rows()[0]);
}

let sent = Promise.resolve(), unanswered = 0;
const refusals = [];
// ownRevisions has, by candidate, the revision of the last decision that this page has made on it.
const ownRevisions = new Map();

// send posts a decision after those before it. The list is redrawn only by the last answer, with the refusals of all.
// ids, if given, are the candidates of a typed decision. The reviewer knows what was typed about them before, even if the
// list does not show it yet.
function send(fields, { at, ids } = {}) {
  const body = new URLSearchParams(fields);
  // The same button may be pressed again on purpose before a redraw. The revision already makes a repeat harmless.
  body.delete("page-id");
  unanswered++;
  queue().setAttribute("aria-busy", "true");
  sent = sent.then(async () => {
    let page;
    if (ids) body.set("revision", Math.max(body.get("revision"), Math.min(...ids.map((id) => ownRevisions.get(id) ?? 0))));
    try {
      const response = await fetch(queue().getAttribute("action"), { method: "POST", body });
      if (response.status === 401) location.reload(); // the session has ended
      page = new DOMParser().parseFromString(await response.text(), "text/html");
    } catch {
      page = null;
    }
    const made = page?.querySelector("#outcome [name=revision]");
    for (const id of (made && ids) ?? []) ownRevisions.set(id, Number(made.value));
    const refusal = page ? page.querySelector("#outcome .error, .cause") : document.getElementById("offline").cloneNode(true);
    if (refusal) refusals.push(Object.assign(refusal, { id: "", hidden: false, className: "error" }));
    if (--unanswered > 0) return;
    queue().removeAttribute("aria-busy");
    if (page?.getElementById("queue")) redraw(page, at);
    else document.getElementById("outcome").replaceChildren(...refusals.splice(0));
  });
}

// decide is about the ticked rows, or else the one at the cursor.
function decide(verb) {
  if (!queue().hasAttribute("data-decides") || !cursor()) return;
  const chosen = ticked();
  const ids = chosen.length ? chosen.map((box) => box.value) : [cursor().dataset.id];
  for (const box of chosen) box.checked = false;
  if (!chosen.length && verb !== "reopen") move(1);
  send([["revision", queue().elements.revision.value], ...ids.map((id) => [verb, id])], { ids });
}

// click waits for the decisions under way, which leaving the page would drop.
const click = (find) => sent.then(() => find()?.click());

const keys = {
  j: () => move(1),
  k: () => move(-1),
  a: () => decide("approve"),
  r: () => decide("reject"),
  u: () => decide("reopen"),
  m: () => click(() => (ticked().length ? document.getElementById("merge-selected") : cursor()?.querySelector("a[data-merge]"))),
  n: () => click(() => document.querySelector("[rel=next]")),
  x() {
    cursor()?.querySelector("[type=checkbox]")?.click();
    move(1);
  },
  X() {
    const all = ticked().length < boxes().length;
    for (const box of boxes()) box.checked = all;
  },
  "/": () => document.querySelector("[type=search]").select(),
};
for (const key of ["A", "z", "p", "Escape"]) keys[key] = () => click(() => document.querySelector(`[data-key="${key}"]`));

document.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing) return;
  let act = keys[event.key];
  if (event.target.matches("select, [type=search]")) act = event.key === "Escape" ? () => move(0) : null;
  // Enter on a box would press the form's first button, which approves.
  else if (event.key === "Enter" && event.target.matches("[type=checkbox]")) act = () => event.target.click();
  else if (event.key === "Enter" && event.target === cursor()) act = () => cursor().querySelector("button[data-merge]")?.click();
  // A key that is held down on a button would press it again, and then whatever takes its place.
  if (!act && event.repeat && event.target.matches("button, a") && event.key === "Enter") event.preventDefault();
  if (!act) return;
  event.preventDefault();
  if (!event.repeat || "jkx".includes(event.key)) act(); // a key that is held down decides once
});

document.addEventListener("focusin", ({ target }) => mark(target.closest("#queue li")));

document.addEventListener("submit", (event) => {
  const { target: form, submitter: button } = event;
  if (!form.matches("[data-decides], #outcome form") || button.formMethod === "get") return;
  event.preventDefault();
  if (button.dataset.ask && !confirm(button.dataset.ask)) return;
  const fields = new FormData(form, button);
  if (button.name === "verb") for (const box of ticked()) box.checked = false;
  send(fields, { at: form === queue() ? undefined : fields.get("reopen") });
});

addEventListener("beforeunload", (event) => { if (unanswered) event.preventDefault(); });

goTo(location.hash ? firstFrom(location.hash) : (queue().querySelector("[data-status=pending]") ?? rows()[0]));
