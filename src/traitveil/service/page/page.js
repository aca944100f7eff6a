const link = new URLSearchParams(location.search).get("link");
const home = `v1/people/${encodeURIComponent(document.body.dataset.user)}`;
const main = document.getElementById("main");
const notice = document.getElementById("notice");

const METHODS = {
  minimal: "As little as possible",
  tolerance: "With a safety margin",
  lasting: "Every strong sign, old and new",
  topics: "Whole topics",
  categories: "Whole categories",
};
const REFUSALS = {
  401: "This link has expired. Ask for a new one.",
  404: "We hold nothing about you.",
};

// `previews` holds those that are open, by inference; `methods` the one chosen in each.
const state = { inferences: [], cloaks: new Map(), kept: [], previews: new Map(), methods: new Map(), erasing: false };
let order; // as on arrival, so that a card does not move from under the hand that switched it
let queue = Promise.resolve();

const pathOf = ({ trait, value }) => `/cloaks/${encodeURIComponent(trait)}/${encodeURIComponent(value)}`;
const nameOf = ({ trait, value }) => `${trait.replaceAll("_", " ")}: ${value}`;
const items = (count) => `${count} ${count === 1 ? "item" : "items"}`;
const titles = (list) => list.map((one) => one.title).join(", ");

/** Children are nodes or text, never markup. */
function element(tag, attributes, ...children) {
  const node = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node[name] = value;
    else if (value !== false) node.setAttribute(name, value);
  }
  node.append(...children.flat().filter(Boolean));
  return node;
}

async function call(method, path, body) {
  const headers = { authorization: `Bearer ${link}`, "content-type": "application/json" };
  const response = await fetch(home + path, { method, headers, body: body && JSON.stringify(body) }).catch(() => null);
  if (!response?.ok) throw new Error(REFUSALS[response?.status] ?? "That did not work. Please try again.");
  return response.status === 204 ? null : response.json();
}

async function load() {
  const [{ inferences }, { cloaks, kept }] = await Promise.all([call("GET", "/inferences"), call("GET", "/cloaks")]);
  Object.assign(state, { inferences, kept, cloaks: new Map(cloaks.map((cloak) => [pathOf(cloak), cloak])) });
  order ??= new Set(inferences.filter((one) => one.status !== "not targeted").map(pathOf));
  for (const one of inferences) if (one.targeted) order.add(pathOf(one));
  for (const path of state.previews.keys()) state.previews.set(path, await call("GET", `${path}/preview`));
  draw();
}

/** Actions run one at a time, in the order of the clicks. */
function act(action) {
  queue = queue.then(action).catch((error) => {
    if (order) draw();
    else main.replaceChildren();
    tell(error.message);
  });
}

function tell(message, undo) {
  const back = document.activeElement.id;
  const onclick = () =>
    act(async () => {
      await undo();
      await load();
      tell("Undone.");
      document.getElementById(back)?.focus();
    });
  notice.replaceChildren(element("span", {}, message), undo ? element("button", { onclick }, "Undo") : "");
}

/** Make a change, and say so, with whatever else it did. */
async function change(request, message, undo) {
  const before = state.inferences.map((one) => one.status);
  await request();
  await load();
  const effects = state.inferences.flatMap((one, place) => {
    if (one.status === before[place]) return [];
    if (one.status === "withheld") return [`We now withhold “${nameOf(one)}” instead.`];
    return one.targeted && before[place] === "not targeted" ? [`We now infer “${nameOf(one)}”.`] : [];
  });
  tell([message, ...effects].join(" "), undo);
}

function setCloak(inference, method) {
  const path = pathOf(inference);
  const set = (to) => () => (to ? call("PUT", path, { method: to }) : call("DELETE", path));
  const message = `“${nameOf(inference)}” is switched ${method ? "off" : "on"}.`;
  return change(set(method), message, set(state.cloaks.get(path)?.method));
}

function setKept({ item, title }, wanted) {
  const set = (to) => () => call(to ? "PUT" : "DELETE", `/kept/${encodeURIComponent(item)}`);
  return change(set(wanted), wanted ? `We will never hide ${title}.` : `We may hide ${title}.`, set(!wanted));
}

function itemList(list, id) {
  const row = (one) => {
    const box = element("input", {
      type: "checkbox",
      id: `${id}/${one.item}`,
      "aria-label": `Keep ${one.title}`,
      checked: state.kept.some((kept) => kept.item === one.item),
      onchange: ({ target: { checked } }) => act(() => setKept(one, checked)),
    });
    return element("li", {}, element("span", {}, one.title), element("label", {}, box, "Keep"));
  };
  return list.length > 0 && element("ul", {}, list.map(row));
}

function standing(inference, cloak) {
  if (inference.status === "withheld") {
    const cause = inference.reason === "locked items" ? "The items you keep would still give this away" : "Hiding activity cannot stop this guess";
    return `Switched off. ${cause}, so we withhold the guess itself.`;
  }
  if (cloak?.hidden.length) return `Switched off. We hide ${items(cloak.hidden.length)} from our models, and more if needed:`;
  if (cloak) return "Switched off. Nothing needs hiding yet.";
  if (!inference.targeted) return "";
  const share = Math.min(99, Math.floor(inference.percentile));
  return `Your activity points to this more than that of ${share}% of people${inference.why.length ? ", mostly because of:" : "."}`;
}

function costs(option) {
  const { unchanged, lost, gained } = option.recommendations;
  const flips = option.other_inferences.filter(({ before, after }) => before.targeted !== after.targeted);
  const move = ({ before, after }) => (before.percentile === null ? 0 : Math.abs(after.percentile - before.percentile));
  const [most] = option.other_inferences.filter((one) => one.trait !== option.trait).sort((a, b) => move(b) - move(a));
  return [
    ...Object.entries(option.topics).map(([name, top]) => `Hidden whole: ${top.slice(0, 3).join(", ") || name}.`),
    lost.length ? `${lost.length} of your top ${unchanged + lost.length} recommendations would go: ${titles(lost)}.` : "Your top recommendations would stay the same.",
    gained.length && `New ones: ${titles(gained)}.`,
    ...flips.map((one) => `We would ${one.after.targeted ? "start" : "stop"} inferring “${nameOf(one)}”.`),
    !flips.length && "No other guess would start or stop.",
    most && move(most) >= 1 && `The one that moves most is “${nameOf(most)}”: from ahead of ${Math.round(most.before.percentile)}% of people to ${Math.round(most.after.percentile)}%.`,
  ].filter(Boolean);
}

function previewPanel(inference, preview, cloak) {
  const path = pathOf(inference);
  const chosen = preview.methods.find((one) => one.method === (state.methods.get(path) ?? cloak?.method)) ?? preview.methods[0];
  const choice = (option) => {
    const onchange = () => {
      state.methods.set(path, option.method);
      draw();
    };
    const radio = element("input", { type: "radio", name: path, id: `${path}/${option.method}`, checked: option === chosen, onchange });
    const effect = option.status === "withheld" ? "We would withhold the guess instead" : `Hides ${option.hidden.length} of your ${items(preview.footprints)}`;
    return element("label", {}, radio, element("span", {}, METHODS[option.method], element("small", {}, effect)));
  };
  const onclick = () => act(() => setCloak(inference, chosen.method));
  return [
    element("fieldset", {}, element("legend", {}, "How much to hide"), preview.methods.map(choice)),
    itemList(chosen.hidden, `${path}/preview`),
    ...costs(chosen).map((text) => element("p", { class: "soft" }, text)),
    element("button", { id: `${path}/apply`, onclick }, cloak ? "Hide this instead" : "Switch off this way"),
  ];
}

function card(inference) {
  const path = pathOf(inference);
  const [cloak, preview, name] = [state.cloaks.get(path), state.previews.get(path), nameOf(inference)];
  const flip = () => act(() => setCloak(inference, state.cloaks.has(path) ? null : state.methods.get(path) ?? "minimal"));
  const look = () =>
    act(async () => {
      if (!state.previews.delete(path)) {
        tell("Working out the preview…");
        state.previews.set(path, await call("GET", `${path}/preview`));
        notice.replaceChildren();
      }
      draw();
    });
  const toggle = { role: "switch", id: path, "aria-checked": `${!cloak}`, "aria-label": `Allow the guess ${name}`, onclick: flip };
  const text = standing(inference, cloak);
  const behind = inference.targeted || inference.status === "withheld" ? inference.why : cloak?.hidden ?? [];
  return element(
    "section",
    { class: `card ${inference.status.replace(" ", "-")}`, "aria-label": name, "data-home": path },
    element("div", { class: "top" }, element("h3", {}, name[0].toUpperCase() + name.slice(1)), element("button", toggle, cloak ? "Off" : "On")),
    text && element("p", {}, text),
    itemList(behind, `${path}/behind`),
    order.has(path) && element("button", { id: `${path}/look`, "aria-expanded": `${!!preview}`, onclick: look }, cloak ? "Compare ways to hide" : "Preview switching off"),
    preview && previewPanel(inference, preview, cloak),
  );
}

async function download() {
  const file = new Blob([JSON.stringify(await call("GET", ""), null, 2)], { type: "application/json" });
  element("a", { href: URL.createObjectURL(file), download: "my-data.json" }).click();
}

async function erase() {
  await call("DELETE", "");
  main.replaceChildren();
  tell("We have erased all that this service held about you.");
}

function yourData() {
  const ask = () => {
    state.erasing = !state.erasing;
    draw();
  };
  return [
    element("h2", {}, "Your data"),
    element("button", { id: "download", onclick: () => act(download) }, "Download it"),
    element("button", { id: "erase", "aria-expanded": `${state.erasing}`, onclick: ask }, state.erasing ? "Cancel" : "Erase it…"),
    state.erasing && element("p", {}, "This erases your activity and your switches from this service. It cannot be undone."),
    state.erasing && element("button", { class: "danger", onclick: () => act(erase) }, "Erase for good"),
  ];
}

function draw() {
  const focused = document.activeElement;
  const fallback = focused.closest("[data-home]")?.dataset.home ?? "download";
  const hadFocus = main.contains(focused);
  const [first, rest] = [true, false].map((side) => state.inferences.filter((one) => order.has(pathOf(one)) === side));
  const parts = [
    first.length ? [element("h2", {}, "Our guesses"), ...first.map(card)] : element("p", {}, "We infer nothing about you at the moment."),
    rest.length && [element("h2", {}, "Not inferred about you"), element("p", { class: "soft" }, "Switch one off to keep it that way."), ...rest.map(card)],
    state.kept.length && [element("h2", {}, "Items we never hide"), element("div", { class: "card" }, itemList(state.kept, "kept"))],
    yourData(),
  ];
  main.replaceChildren(...parts.flat().filter(Boolean));
  if (hadFocus) (document.getElementById(focused.id) ?? document.getElementById(fallback)).focus({ preventScroll: true });
}

act(load);
