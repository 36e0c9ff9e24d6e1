// Every page works without this. It adds dropping, upload progress and following a task.
"use strict";

function send(form) {
  const bar = form.querySelector("progress");
  const alert = form.querySelector("[role=alert]");
  const fail = (text) => {
    [alert.textContent, alert.hidden, bar.hidden] = [text, false, true];
    if ("atOnce" in form.dataset) form.reset(); // So that the same file can be chosen again.
  };
  if (!bar.hidden) return;
  const body = new FormData(form);
  const bytes = [...body.values()].reduce((sum, part) => sum + (part.size ?? 0), 0);
  if (bytes > Number(form.dataset.limit)) return fail(form.dataset.tooLarge);

  const request = new XMLHttpRequest(); // Unlike fetch, it reports an upload's progress.
  request.open("POST", form.action);
  request.responseType = "document";
  request.upload.onprogress = (event) => (bar.value = event.loaded / event.total);
  request.onerror = () => fail(form.dataset.failed);
  request.onload = () => {
    const main = request.response?.querySelector("main");
    if (!main) return fail(form.dataset.failed);
    if (request.responseURL !== form.action) return location.assign(request.responseURL);
    document.querySelector("main").replaceWith(main);
    document.title = request.response.title;
    enhance();
    main.focus();
  };
  [alert.hidden, bar.hidden, bar.value] = [true, false, 0];
  request.send(body);
}

async function follow(box) {
  const [bar, line] = box.children;
  for (let pause = 100; ; pause = Math.min(pause * 1.3, 1000)) {
    await new Promise((resolve) => setTimeout(resolve, pause));
    const answer = await fetch(box.dataset.follow).catch(() => null);
    if (!answer) return (line.textContent = line.dataset.failed);
    const task = answer.ok ? await answer.json() : { ready: true };
    if (task.ready) return location.reload();
    if (line.textContent !== task.text) line.textContent = task.text;
    if (task.share === null) bar.removeAttribute("value");
    else bar.value = task.share;
  }
}

function enhance() {
  for (const form of document.querySelectorAll("form.upload")) {
    form.onsubmit = (event) => (event.preventDefault(), send(form));
    if ("atOnce" in form.dataset) form.onchange = () => form.requestSubmit();
  }
  for (const button of document.querySelectorAll("[data-back]")) {
    button.hidden = false;
    button.onclick = () => history.back();
  }
}

// A file dropped anywhere goes to the page's drop zone, and never replaces the page.
const zone = () => document.querySelector(".drop");
const isOwnInput = (event) => event.target.type === "file" && !event.target.closest(".drop");
addEventListener("dragover", (event) => {
  if (isOwnInput(event) || !event.dataTransfer.types.includes("Files")) return;
  event.preventDefault();
  zone()?.classList.add("over");
});
addEventListener("dragleave", () => zone()?.classList.remove("over"));
addEventListener("drop", (event) => {
  if (isOwnInput(event) || !event.dataTransfer.files.length) return;
  event.preventDefault();
  const input = zone()?.querySelector("input");
  if (!input) return;
  zone().classList.remove("over");
  input.files = event.dataTransfer.files;
  input.dispatchEvent(new Event("change", { bubbles: true }));
});
addEventListener("pageshow", (event) => event.persisted && location.reload());

enhance();
document.querySelectorAll("[data-follow]").forEach(follow);
