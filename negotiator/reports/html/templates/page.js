// Searches and unfolds the tables, and renews a live page in place.
// Every cell was escaped when the page was made. What the reader types is only ever compared.
"use strict";

const MORE_ROWS = 200;
const PATIENCE_SECONDS = 60;
const JOB_ID = /^(?:.*#)?(\d+)(?:\.(\d+))?$/;
const JOB_SPAN = /#(\d+)\.(\d+)(-(\d*))? /g;

const one = (selector, within = document) => within.querySelector(selector);
const all = (selector, within = document) => [...within.querySelectorAll(selector)];
const box = one("#search input");
// By table, how many rows the reader has asked to see. It outlives a refresh.
const unfolded = new Map();
const parsed = new WeakMap();

function nameOf(table) {
  return `${table.closest("section").id}/${one("th", table).textContent}`;
}

function dataOf(table) {
  if (!parsed.has(table)) {
    const data = JSON.parse(one("script", table).textContent);
    parsed.set(table, { ...data, words: data.words.map((words) => words.toLowerCase()) });
  }
  return parsed.get(table);
}

// Whether a row's words have the term. A number is a cluster, a job in a span, or a whole word.
function has(words, term) {
  const id = JOB_ID.exec(term);
  if (!id) return words.includes(term);
  const schedd = term.slice(0, Math.max(0, term.lastIndexOf("#")));
  const covers = ([, cluster, first, isSpan, last]) =>
    +cluster === +id[1] &&
    (!id[2] || (+first <= +id[2] && +id[2] <= (isSpan ? +(last || Infinity) : +first)));
  const isWord = words.split(/[ @]/).includes(term);
  return isWord || (words.includes(schedd) && [...words.matchAll(JOB_SPAN)].some(covers));
}

function rowOf(cells, headings) {
  const row = document.createElement("tr");
  cells.forEach((markup, column) => {
    const cell = row.insertCell();
    cell.innerHTML = markup;
    cell.className = headings[column].className;
    cell.dataset.label = headings[column].textContent;
  });
  return row;
}

// Return the rows that have every term. Those with each as a whole name come first: ann, then anna.
function matching({ rows, words }, terms) {
  const [whole, partial] = [[], []];
  words.forEach((own, number) => {
    if (!terms.every((term) => has(own, term))) return;
    const names = own.split(/[ @.]/);
    (terms.every((term) => names.includes(term)) ? whole : partial).push(rows[number]);
  });
  return [...whole, ...partial];
}

function fill(table, terms) {
  const data = dataOf(table);
  const rows = terms.length ? matching(data, terms) : data.rows;
  const count = Math.min(rows.length, unfolded.get(nameOf(table)) ?? data.inView);
  const headings = all("th", table);
  const shown = rows.slice(0, count).map((row) => rowOf(row.map((n) => data.cells[n]), headings));
  one("tbody", table).replaceChildren(...shown);
  const [some, every] = [count, rows.length].map((n) => n.toLocaleString("en"));
  one(".more span", table).textContent = `${some} of ${every} rows`;
  one("[data-more]", table).hidden = count === rows.length;
  one("[data-fewer]", table).hidden = count <= data.inView;
  one(".more", table).hidden = count === rows.length && count <= data.inView;
  table.classList.toggle("found", count > 0);
}

function draw() {
  const terms = box.value.toLowerCase().split(/\s+/).filter(Boolean);
  for (const table of all(".table:has(script)")) fill(table, terms);
  document.body.classList.toggle("searching", terms.length > 0);
  one("#nothing").hidden = !terms.length || one(".found") !== null;
}

function remember(name, value) {
  const address = new URL(location);
  if (value) address.searchParams.set(name, value);
  else address.searchParams.delete(name);
  history.replaceState(null, "", address);
}

// Return the sections and rows that a reader's eye may rest on, by a name that outlives a refresh.
function landmarks() {
  const rows = all(".table tbody tr").map((row) => [
    `${nameOf(row.closest(".table"))}/${row.cells[0].textContent}`,
    row,
  ]);
  return new Map([...rows, ...all("h2").map((heading) => [heading.textContent, heading])]);
}

function keepingPlace(change) {
  const top = (element) => element.getBoundingClientRect().top;
  const places = [...landmarks()].map(([name, element]) => [name, top(element)]);
  const below = places.filter(([, y]) => y > 0).sort((a, b) => a[1] - b[1]);
  const scrolled = scrollY;
  change();
  const now = landmarks();
  const kept = scrolled > 0 && below.find(([name]) => now.has(name));
  if (kept) scrollBy(0, top(now.get(kept[0])) - kept[1]);
  else scrollTo(0, scrolled);
}

let lastHeard = new Date();

async function refresh() {
  try {
    const period = () => new URL(location).searchParams.get("since");
    const asked = period();
    const signal = AbortSignal.timeout(1000 * PATIENCE_SECONDS);
    const reply = await fetch(location.href, { signal });
    if (!reply.ok) throw new Error(reply.statusText);
    const fresh = new DOMParser().parseFromString(await reply.text(), "text/html");
    if (asked !== period()) return;
    keepingPlace(() => {
      for (const part of ["header", "main"]) one(part).replaceWith(one(part, fresh));
      one("#stale").hidden = true;
      draw();
    });
    lastHeard = new Date();
  } catch {
    const since = lastHeard.toLocaleTimeString();
    one("#stale").textContent = `The pool has not answered since ${since}. The page keeps trying.`;
    one("#stale").hidden = false;
  }
}

// A page that is slow to make is asked for less often. Selected text puts it off for a while.
async function keepLive(took = 0) {
  const pause = Math.max(1000 * one("main").dataset.refresh, Math.min(10 * took, 60_000));
  await new Promise((done) => setTimeout(done, pause));
  const began = performance.now();
  const isCopying = !getSelection().isCollapsed && new Date() - lastHeard < 1000 * PATIENCE_SECONDS;
  if (!document.hidden && !isCopying) await refresh();
  keepLive(performance.now() - began);
}

box.addEventListener("input", () => {
  draw();
  remember("find", box.value);
  if (box.getBoundingClientRect().top < 20) scrollTo(0, one("header").offsetHeight);
});

document.addEventListener("click", (event) => {
  const { target } = event;
  const table = target.closest(".table");
  if (target.matches("[data-more]")) {
    unfolded.set(nameOf(table), 2 * all("tbody tr", table).length + MORE_ROWS);
    draw();
  } else if (target.matches("[data-fewer]")) {
    unfolded.delete(nameOf(table));
    draw();
    table.scrollIntoView({ block: "nearest" });
  } else if (target.matches("[data-since]")) {
    event.preventDefault();
    remember("since", target.dataset.since);
    refresh();
  } else if (target.matches("nav a") && box.value) {
    box.value = "";
    remember("find", "");
    draw();
  }
});

box.value = new URL(location).searchParams.get("find") ?? "";
if (box.value) draw();
if (one("main").dataset.refresh) keepLive();
