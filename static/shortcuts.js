// The keyboard. One table gives both what the keys do and the list that `?` opens.
{
  const find = (selector) => document.querySelector(selector);
  const all = (selector, within = document) => [...within.querySelectorAll(selector)];
  const visible = (selector) => all(selector).find((found) => found.checkVisibility());
  const FIELD = "input:not([type=radio], [type=checkbox], [type=file]), textarea, select";
  // A table's row stands for its first link, whichever cell has that.
  const listRows = () =>
    all("main a.item, main tbody tr, .frames > details > summary")
      .map((row) => (row.matches("tr") ? row.querySelector("td > a") : row))
      .filter((row) => row?.checkVisibility());

  function follow(link) {
    link?.focus({ preventScroll: true });
    // A link in the map is SVG, which has no click().
    link?.dispatchEvent(new MouseEvent("click", { bubbles: true, cancelable: true }));
  }

  function move(by) {
    if (!find(".round.on")) {
      const rows = listRows();
      return rows[Math.max(rows.indexOf(document.activeElement) + by, 0)]?.focus();
    }
    const rounds = all(".round").flatMap((card) => all(card.querySelector(".steps") ? ".steps a" : ".title", card));
    follow(rounds[rounds.indexOf(find(".round.on .steps .on") ?? find(".round.on .title")) + by]);
  }

  function changeBranch(by) {
    // Only a branch's end has a second text.
    const ends = all(".node:has(text + text)");
    follow(ends[ends.findIndex((end) => "shown" in end.dataset) + by]);
  }

  function openMenu(selector) {
    if (!find(selector)) return;
    for (const menu of all(".menu")) menu.open = menu.matches(selector);
    find(`${selector} .item`).focus();
  }

  const showPane = (index) => follow(all("aside .seg a")[index]);

  // Keys with no action here are handled further down, as they also work in a field.
  const SHORTCUTS = {
    Anywhere: [
      [["/"], "Search tools and history; Enter opens the best match", () => (find("#search").focus(), find("#search").select())],
      [["s"], "Choose a server", () => openMenu("#server-menu")],
      [["f"], "Go to the form or the filter", () => (visible("main [data-first]") ?? visible("#send"))?.focus()],
      [["j", "k"], "Next and previous round, or row of a list", (index) => move(index ? -1 : 1)],
      [["?"], "Show this list", () => showList()],
    ],
    "In a conversation": [
      [["e"], "Edit & resend the selected round", () => follow(find(".round.on a[href$='/edit']"))],
      [["J", "K"], "Next and previous branch", (index) => changeBranch(index ? -1 : 1)],
      [["1", "2", "3", "4"], "Wire, State, Findings and Inside pane", showPane],
      [["m"], "Open More: compare, mock, rename", () => openMenu("#more")],
      [["c"], "Open the tool's form for a new call", () => follow(find("nav a.item.on:not(.recent)"))],
    ],
    "In a form": [
      [["Enter"], "Send, from a choice or a field of one line"],
      [["Ctrl+Enter"], "Send, from anywhere (⌘+Enter on a Mac)"],
      [["Shift+Enter"], "Start a new line in a string"],
      [["Esc"], "Leave the field, so that the keys above work"],
    ],
    "In a lesson": [
      [["Ctrl+S"], "Save, and send the same answers again"],
      [["Ctrl+/"], "Turn lines into comments, and back"],
    ],
  };

  function element(tag, properties, ...children) {
    const made = Object.assign(document.createElement(tag), properties);
    made.append(...children);
    return made;
  }

  function makeList() {
    const named = (key) => element("kbd", {}, /^[A-Z]$/.test(key) ? `Shift+${key}` : key);
    const row = ([keys, words]) => [element("dt", {}, ...keys.map(named)), element("dd", {}, words)];
    const close = element("button", { className: "end", onclick: () => find("#shortcuts").close() }, "Close");
    const single = element("input", { type: "checkbox", checked: !localStorage.single_keys_off });
    single.onchange = () => (localStorage.single_keys_off = single.checked ? "" : "1");
    return element(
      "dialog",
      { id: "shortcuts", ariaLabel: "Keyboard shortcuts" },
      element("div", { className: "row" }, element("b", { className: "lead" }, "Keyboard shortcuts"), close),
      ...Object.entries(SHORTCUTS).flatMap(([group, rows]) => [element("h2", {}, group), element("dl", {}, ...rows.flatMap(row))]),
      element("label", { className: "row dim" }, single, "Use single-key shortcuts"),
    );
  }

  function showList() {
    if (!find("#shortcuts")) document.body.append(makeList());
    find("#shortcuts").setAttribute("closedby", "any");
    find("#shortcuts").showModal();
  }

  // Enter may be pressed before the results for the last letters have arrived, so the wanted query is kept until then.
  let wanted = null;

  function openBestMatch() {
    if (wanted === null || new URLSearchParams(location.search).get("q") !== wanted) return;
    const rows = listRows();
    const exact = rows.find((row) => row.querySelector("code")?.textContent === wanted.trim());
    wanted = null;
    follow(exact ?? rows[0]);
  }

  function escape(target) {
    const menu = find(".menu[open]");
    if (menu) {
      menu.open = false;
      menu.querySelector("summary").focus();
    } else if (target.matches(FIELD)) (find(".round.on .title") ?? find("main")).focus({ preventScroll: true });
  }

  function stepThroughMenu(by) {
    const items = all(".menu[open] .item");
    items.at((Math.max(items.indexOf(document.activeElement), by > 0 ? -1 : 0) + by) % items.length).focus();
  }

  document.addEventListener("keydown", (event) => {
    const { key, target } = event;
    if (event.isComposing || find("dialog[open]")) return;
    const command = event.ctrlKey || event.metaKey;
    // A string may hold line breaks, so its field is a textarea. Until it does, Enter sends, as in any field.
    const oneLine = target.matches("textarea[rows='1']:not(.mono)") && !target.value.includes("\n");
    const choice = target.matches(".field > select");
    wanted = null;
    if (key === "Escape") return escape(target);
    if (key === "Enter" && target.id === "search") {
      wanted = target.value || null;
      openBestMatch();
    } else if (key === "Enter" && (command || choice || (oneLine && !event.shiftKey))) {
      (target.form?.querySelector(".go") ?? find("#send"))?.click();
    } else if (key === "ArrowDown" && target.id === "search") listRows()[0]?.focus();
    else if (["ArrowDown", "ArrowUp"].includes(key) && (target.matches(`.menu[open]:has(.item) :not(${FIELD})`) || listRows().includes(target))) {
      (target.closest(".menu") ? stepThroughMenu : move)(key === "ArrowDown" ? 1 : -1);
    } else {
      // Some layouts need AltGr, which counts as Ctrl and Alt, for / or ?.
      const modified = (command || event.altKey) && !event.getModifierState("AltGraph");
      const [keys, , act] = Object.values(SHORTCUTS).flat().find(([keys]) => keys.includes(key)) ?? [];
      if (!act || modified || target.matches(FIELD) || localStorage.single_keys_off) return;
      act(keys.indexOf(key));
    }
    event.preventDefault();
  });

  document.addEventListener("htmx:finally:request", (event) => event.target.id === "search" && openBestMatch());
  document.addEventListener("click", (event) => event.target.closest("#keys") && showList());
}
