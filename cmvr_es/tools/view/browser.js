// Runs in the browser: lays the page out around viser's canvas, and judges the age of what it shows.
// It needs nothing from the view's process to turn grey. feed.py is its other half, and gives it `options`.

if (document.getElementById("legend")) location.reload(); // A new connection, perhaps to another edge.

const PAGE = Math.random().toString(36).slice(2);
const now = () => performance.now() / 1000;
const byId = (id) => document.getElementById(id);
const tell = (uuid, updates) => window.__viserMutable.sendMessage({ type: "GuiUpdateMessage", uuid, updates });

document.head.appendChild(document.createElement("style")).textContent = options.style;
document.body.insertAdjacentHTML(
  "beforeend",
  `<header id="banner"><div id="age" role="alert"></div><div id="stops" role="alert"></div></header>
   <aside id="legend"><div id="summary"></div><div id="grips"></div><div id="details"></div></aside>`,
);

let frame = { title: "cmvr-es", html: {}, clocks: {}, grips: {} };
let frameText = null;
let arrivedAt = now();

function takeFrame() {
  const text = byId("frame")?.dataset.frame;
  if (!text || text === frameText) return;
  const before = frame.html;
  [frame, frameText, arrivedAt] = [JSON.parse(text), text, now()];
  for (const [id, html] of Object.entries(frame.html)) {
    if (html !== before[id]) byId(id).innerHTML = html; // legend.py has escaped all that an edge said.
  }
  for (const [side, closure] of Object.entries(frame.grips)) showGrip(side, closure);
  judge();
}

function showGrip(side, closure) {
  if (!byId(`grip-${side}`)) {
    const input = `<input id="grip-${side}" type="range" min="0" max="1" step="0.01">`;
    byId("grips").insertAdjacentHTML("beforeend", `<label>Close the ${side} grip ${input}</label>`);
    byId(`grip-${side}`).oninput = ({ target }) => tell("grip", { side, closure: target.valueAsNumber });
    byId(`grip-${side}`).onpointerup = ({ target }) => target.blur(); // Or it would swallow the keys.
  }
  if (document.activeElement !== byId(`grip-${side}`)) byId(`grip-${side}`).value = closure;
}

/** Why the picture is not live, or nothing if it is. */
function doubt() {
  if (frame.ended) return "The edge has ended.";
  const isSilent = now() - arrivedAt > options.oldest;
  const cause = isSilent ? "The view has stopped, or the connection is lost." : "The edge or the feed is behind.";
  if (!(PAGE in frame.clocks) || frame.seen_at === null) return isSilent ? cause : "Waiting for news.";
  const age = now() - (frame.seen_at + frame.clocks[PAGE]);
  return age <= options.oldest ? "" : `This picture is ${age.toFixed(0)} s old. ${cause}`;
}

function judge() {
  const why = doubt();
  const words = why && `NOT LIVE. ${why}`;
  const title = (why ? "NOT LIVE · " : frame.html.stops ? "STOPPED · " : "") + frame.title;
  document.body.classList.toggle("stale", Boolean(why));
  if (byId("age").textContent !== words) byId("age").textContent = words;
  if (document.title !== title) document.title = title;
}

const tellTime = () => tell("clock", { page: PAGE, time: now() });
new MutationObserver(takeFrame).observe(byId("root"), { childList: true, subtree: true });
document.addEventListener("visibilitychange", judge); // A hidden tab's timers are slowed.
setInterval(judge, 50);
setInterval(tellTime, 250);
takeFrame();
judge();
