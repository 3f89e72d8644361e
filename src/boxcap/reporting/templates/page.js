"use strict";
const PER_PAGE = 20;
const COLOURS = ["#d55e00", "#0072b2", "#008a63", "#b0508a", "#9a7400"];
const NEUTRAL = "#7a828d";

const byId = (id) => document.getElementById(id);
const { systems, images } = JSON.parse(byId("data").textContent);
const pictures = byId("pictures").children;
let order = [];
let page = 0;

// Strings become text nodes, so no caption or file name is ever read as HTML.
function element(tag, className, ...children) {
  const made = document.createElement(tag);
  made.className = className;
  made.append(...children);
  return made;
}

function coloured(node, colour) {
  node.style.setProperty("--colour", colour);
  return node;
}

function rectangle(className, [x0, y0, x1, y1], colour) {
  const node = coloured(element("div", className), colour);
  node.style.inset = [y0, 1 - x1, 1 - y1, x0].map((side) => `${100 * side}%`).join(" ");
  return node;
}

function slotOf(system, slot, boxes) {
  if (system.cells) {
    const [x, y] = [slot % system.cells, Math.floor(slot / system.cells)];
    return { box: [x, y, x + 1, y + 1].map((side) => side / system.cells), colour: NEUTRAL };
  }
  if (slot >= boxes.length) return { box: [0, 0, 1, 1], colour: NEUTRAL };
  return { box: boxes[slot], colour: COLOURS[slot % COLOURS.length], mask: slot };
}

function card(index) {
  const [jpeg, boxes] = JSON.parse(pictures[index].textContent);
  const { file, references } = images[index];
  const picture = (alt) =>
    Object.assign(new Image(), { src: `data:image/jpeg;base64,${jpeg}`, alt });
  const photo = element("div", "photo", picture(file));
  const masks = boxes.map((box, slot) => {
    const colour = COLOURS[slot % COLOURS.length];
    const outline = photo.appendChild(rectangle("box", box, colour));
    const masked = picture(`masked image ${slot + 1}`);
    masked.style.clipPath = `inset(${outline.style.inset})`;
    return coloured(element("div", "mask", masked), colour);
  });

  function dim() {
    photo.querySelector(".focus")?.remove();
    for (const mask of masks) mask.classList.remove("lit");
  }

  function word(text, { box, colour, mask }) {
    const node = coloured(element("span", "word", text), colour);
    node.tabIndex = 0;
    node.onpointerenter = node.onfocus = () => {
      dim();
      photo.append(rectangle("focus", box, colour));
      masks[mask]?.classList.add("lit");
    };
    node.onpointerleave = node.onblur = dim;
    return node;
  }

  const rows = systems.flatMap((system) => {
    const slots = system.attended[index];
    const words = system.captions[index]
      .split(" ")
      .flatMap((text, n) => [n in slots ? word(text, slotOf(system, slots[n], boxes)) : text, " "]);
    return [
      element("span", "name", system.name),
      element("span", "cider", system.ciders[index].toFixed(0)),
      element("span", "caption", ...words),
    ];
  });
  return element(
    "article",
    "card",
    element("figure", "", photo, element("div", "masks", ...masks), element("figcaption", "", file)),
    element(
      "div",
      "captions",
      ...rows,
      element("ul", "references", ...references.map((text) => element("li", "", text))),
    ),
  );
}

function showPage(number) {
  page = number;
  const start = page * PER_PAGE;
  const shown = order.slice(start, start + PER_PAGE);
  byId("cards").replaceChildren(...shown.map(card));
  byId("place").value = `${start + 1} to ${start + shown.length} of ${order.length}`;
  byId("previous").disabled = page === 0;
  byId("next").disabled = start + PER_PAGE >= order.length;
}

function sort() {
  const [a, b] = ["first", "second"].map((id) => systems[byId(id).selectedIndex].ciders);
  const key = {
    file: (n) => n,
    best: (n) => -a[n],
    worst: (n) => a[n],
    differ: (n) => -Math.abs(a[n] - b[n]),
  }[byId("order").value];
  order = [...images.keys()].sort((m, n) => key(m) - key(n));
  showPage(0);
}

function turn(by) {
  showPage(page + by);
  byId("gallery").scrollIntoView();
}

for (const id of ["first", "second"]) byId(id).append(...systems.map(({ name }) => new Option(name)));
byId("second").selectedIndex = Math.min(1, systems.length - 1);
byId("controls").onchange = sort;
byId("previous").onclick = () => turn(-1);
byId("next").onclick = () => turn(1);
sort();
