"use strict";

const LARGEST_PIXEL = 64;
const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

function showTab(group, chosen) {
  group.querySelectorAll(":scope > .tabs button").forEach((button, index) => {
    button.setAttribute("aria-pressed", index === chosen);
  });
  group.querySelectorAll(":scope > .panel").forEach((panel, index) => {
    panel.hidden = index !== chosen;
  });
}

function startViewer(viewer) {
  const [width, height, top, left, step] = ["width", "height", "top", "left", "step"].map(
    (name) => Number(viewer.dataset[name]),
  );
  const panes = [...viewer.querySelectorAll(".pane")];
  const main = panes[0];
  // The zoom is a multiple of the size that fits, and (x, y) the point at the centre, from 0 to 1.
  let [zoom, x, y] = [1, 0.5, 0.5];
  const fit = () => Math.min(main.offsetWidth / width, main.offsetHeight / height);
  const scaleOf = (pane) => (zoom * fit() * pane.offsetWidth) / main.offsetWidth;

  function draw() {
    if (!main.offsetWidth) return;
    const scale = scaleOf(main);
    const inside = (centre, seen) => (seen >= 1 ? 0.5 : clamp(centre, seen / 2, 1 - seen / 2));
    x = inside(x, main.offsetWidth / (scale * width));
    y = inside(y, main.offsetHeight / (scale * height));
    const size = (scale * width) / main.getBoundingClientRect().width;
    for (const [name, value] of Object.entries({ x, y, size })) {
      viewer.style.setProperty(`--${name}`, value);
    }
    viewer.classList.toggle("zoomed", zoom > 1);
    for (const pane of panes) pane.classList.toggle("magnified", scaleOf(pane) >= 2);
    viewer.querySelector(".zoom").value = `${Math.round((100 * scale) / step)}%`;
  }

  function pointAt(pane, event) {
    const box = pane.querySelector(".sheet").getBoundingClientRect();
    return [(event.clientX - box.left) / box.width, (event.clientY - box.top) / box.height];
  }

  function zoomBy(factor, [fixedX, fixedY] = [x, y]) {
    const wanted = clamp(zoom * factor, Math.min(1, 1 / fit()), Math.max(1, LARGEST_PIXEL / fit()));
    x = fixedX + ((x - fixedX) * zoom) / wanted;
    y = fixedY + ((y - fixedY) * zoom) / wanted;
    zoom = wanted;
    draw();
  }

  for (const pane of panes) {
    const pointers = new Map();
    pane.addEventListener("pointerdown", (event) => {
      if (event.target.closest("input, button")) return;
      pointers.set(event.pointerId, event);
      pane.setPointerCapture(event.pointerId);
    });
    pane.addEventListener("lostpointercapture", (event) => pointers.delete(event.pointerId));
    pane.addEventListener("pointermove", (event) => {
      const last = pointers.get(event.pointerId);
      if (last) {
        const other = [...pointers.values()].find((pointer) => pointer !== last);
        const gap = (to) => Math.hypot(to.clientX - other.clientX, to.clientY - other.clientY) || 1;
        pointers.set(event.pointerId, event);
        if (other) return zoomBy(gap(event) / gap(last), pointAt(pane, other));
        x -= (event.clientX - last.clientX) / (scaleOf(pane) * width);
        y -= (event.clientY - last.clientY) / (scaleOf(pane) * height);
        draw();
      }
      const [u, v] = pointAt(pane, event);
      viewer.querySelector(".position").value =
        Math.min(u, v) >= 0 && Math.max(u, v) < 1
          ? `x ${left + step * Math.floor(u * width)}, y ${top + step * Math.floor(v * height)}`
          : "";
    });
    pane.addEventListener("dblclick", (event) => {
      zoomBy(event.shiftKey ? 0.5 : 2, pointAt(pane, event));
    });
    // A plain wheel scrolls the page. A touchpad's pinch arrives as a wheel with Ctrl.
    pane.addEventListener("wheel", (event) => {
      if (!event.ctrlKey && !event.metaKey) return;
      event.preventDefault();
      zoomBy(Math.exp(clamp(-event.deltaY / 100, -0.4, 0.4)), pointAt(pane, event));
    }, { passive: false });
  }

  for (const button of viewer.querySelectorAll("[data-zoom]")) {
    button.addEventListener("click", () => {
      zoomBy({ in: 2, out: 0.5, fit: 1 / zoom, actual: 1 / scaleOf(main) }[button.dataset.zoom]);
    });
  }
  for (const box of viewer.querySelectorAll("[data-tab]")) {
    const group = viewer.closest(".panel").parentNode;
    box.addEventListener("click", () => showTab(group, Number(box.dataset.tab)));
  }
  viewer.querySelector("input")?.addEventListener("input", (event) => {
    viewer.style.setProperty("--split", `${event.target.value}%`);
  });
  new ResizeObserver(draw).observe(main);
}

for (const tabs of document.querySelectorAll(".tabs")) {
  [...tabs.children].forEach((button, index) => {
    button.addEventListener("click", () => showTab(tabs.parentNode, index));
  });
}
document.querySelectorAll(".viewer").forEach(startViewer);
