// runBuilder updates the builder's form and its preview without reloading the page.
function runBuilder() {
  const form = () => document.getElementById("builder");
  if (!form()) return;
  function values(button) {
    const fields = new URLSearchParams(new FormData(form(), button));
    fields.delete("page-id"); // these requests save nothing, so the server need not remember them
    return fields;
  }
  let counting, timer, edits = 0;

  async function count() {
    counting?.abort(); // which cancels its query too
    counting = new AbortController();
    const preview = document.getElementById("preview");
    preview.setAttribute("aria-busy", "true");
    const page = await load("/builder/preview", { method: "POST", body: values(), signal: counting.signal });
    if (!page) return;
    preview.replaceChildren(...page.body.childNodes);
    preview.removeAttribute("aria-busy");
  }

  async function refresh(button) {
    const sent = ++edits;
    form().setAttribute("aria-busy", "true");
    const page = await load("/builder", { method: "POST", body: values(button) });
    if (sent !== edits) return refresh(button); // or what was typed meanwhile would be lost
    form().removeAttribute("aria-busy");
    if (!page) return;
    replace(form(), page.getElementById("builder"));
    count();
  }

  const idle = () => !form().hasAttribute("aria-busy");
  document.addEventListener("submit", (event) => {
    if (event.target !== form() || "leaves" in event.submitter.dataset) return;
    event.preventDefault();
    if (idle()) refresh(event.submitter);
  });
  document.addEventListener("input", ({ target }) => {
    if (target.form !== form()) return;
    edits++;
    clearTimeout(timer);
    if ("refresh" in target.dataset && idle()) refresh();
    else if (target.closest(".group")) timer = setTimeout(count, 250);
  });
  count();
}

runBuilder();
