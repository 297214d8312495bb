// Keeps pages live and shows times in the reader's zone. The server writes every page, and appends the features' scripts to this one.
"use strict";

const language = document.documentElement.lang;
const units = [["year", 31536000], ["month", 2592000], ["day", 86400], ["hour", 3600], ["minute", 60], ["second", 1]];
const relative = new Intl.RelativeTimeFormat(language, { numeric: "always" });
const zoned = new Intl.DateTimeFormat(language, { timeZoneName: "short" });
const zoneAt = (date) => zoned.formatToParts(date).find(({ type }) => type === "timeZoneName").value;

function showTimes(root) {
  // Swedish writes a time as ISO 8601 does.
  const local = (iso, length) => `${new Date(iso).toLocaleString("sv").slice(0, length)} ${zoneAt(new Date(iso))}`;
  for (const time of root.querySelectorAll("time")) {
    time.textContent = local(time.dateTime);
    if ("ago" in time.dataset) {
      const seconds = (new Date(time.dateTime) - Date.now()) / 1000;
      const [unit, length] = units.find(([, length]) => Math.abs(seconds) >= length) ?? units.at(-1);
      time.title = time.textContent;
      time.textContent = relative.format(Math.round(seconds / length), unit);
    }
  }
  for (const title of root.querySelectorAll("[data-at]")) title.prepend(local(title.dataset.at, 16), " · ");
}

// Every form carries its page's id, by which the server tells a repeated submission from a new one.
const pageIDs = (root) => root.querySelectorAll("input[name=page-id]");
function setPageID(root, id) {
  for (const input of pageIDs(root)) input.value = id;
}

// A page that comes back from the browser's history is a new visit, whose forms act again.
addEventListener("pageshow", (event) => {
  if (event.persisted) setPageID(document, crypto.getRandomValues(new Uint32Array(4)).join("-"));
});

// The second click of a double click may land on the next page, on whatever button stands there.
addEventListener("click", (event) => {
  if (event.detail > 1 && event.target.closest("button")?.form) event.preventDefault();
}, true);

// load returns a page, or null once it has said that there is none.
async function load(url, options) {
  try {
    const response = await fetch(url, options);
    if (response.redirected || response.status === 401) location.reload(); // the session has ended
    const page = new DOMParser().parseFromString(await response.text(), "text/html");
    document.getElementById("offline").hidden = response.ok;
    return response.ok ? page : null;
  } catch (error) {
    if (error.name !== "AbortError") document.getElementById("offline").hidden = false;
    return null;
  }
}

// replace keeps the keyboard's place.
function replace(old, fresh) {
  const stops = (root) => [...root.querySelectorAll("a, button, input, select, summary")];
  const { id, selectionStart } = document.activeElement;
  const place = stops(old).indexOf(document.activeElement);
  const label = document.activeElement.textContent;
  old.replaceWith(fresh);
  const same = stops(fresh)[place]?.textContent === label ? stops(fresh)[place] : null;
  const wanted = fresh.getAttribute("data-focus"); // a form's inputs hide its properties, and one is named dataset
  const target = document.getElementById(wanted || (place < 0 ? "" : id)) ?? same;
  target?.focus({ preventScroll: !wanted });
  if (target?.id === id && selectionStart != null) target.setSelectionRange(selectionStart, selectionStart);
}

let pressed = false;
addEventListener("pointerdown", () => { pressed = true; });
for (const type of ["pointerup", "pointercancel"]) addEventListener(type, () => { pressed = false; });

// The first refreshes come sooner, since most work that has just been started is soon done.
function keepLive(share = 1 / 4) {
  const live = document.querySelector("[data-live]");
  if (!live?.dataset.live) return;
  setTimeout(async () => {
    const fresh = document.hidden ? null : (await load(location.href))?.querySelector("[data-live]");
    if (fresh && !pressed && getSelection().isCollapsed) { // not from under a click, or a text that is being copied
      showTimes(fresh);
      setPageID(fresh, pageIDs(document)[0].value);
      if (fresh.outerHTML !== live.outerHTML) replace(live, fresh);
    }
    keepLive(Math.min(1, 2 * share));
  }, share * live.dataset.live);
}

function numberLines() {
  const area = document.querySelector(".code textarea");
  if (!area) return;
  const draw = () => {
    area.rows = Math.max(16, area.value.split("\n").length + 1);
    area.previousElementSibling.textContent = Array.from({ length: area.rows }, (_, i) => i + 1).join("\n");
  };
  area.addEventListener("input", draw);
  draw();
}

// guardEdits has the browser ask before a link, or a button such as "Dry run", drops what has not been saved.
function guardEdits() {
  const guarded = (form) => form?.hasAttribute("data-guard");
  let unsaved = document.querySelector("[data-guard=unsaved]") !== null;
  document.addEventListener("input", ({ target }) => { unsaved ||= guarded(target.form); });
  // A script may have prevented the submission, as for a button that only changes the form.
  addEventListener("submit", (event) => { if (guarded(event.target)) unsaved = event.defaultPrevented; });
  addEventListener("beforeunload", (event) => { if (unsaved) event.preventDefault(); });
}

document.addEventListener("submit", (event) => {
  const question = event.target.getAttribute("data-confirm");
  if (question && !confirm(question)) event.preventDefault();
});
document.querySelector("[data-back]")?.addEventListener("click", () => history.back());

showTimes(document);
keepLive();
numberLines();
guardEdits();
