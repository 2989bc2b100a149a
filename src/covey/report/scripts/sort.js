// Sorts the profile table by the column whose heading is pressed. A third press undoes that.
"use strict";
for (const table of document.querySelectorAll("table#profiles")) {
  const headings = [...table.tHead.rows[0].cells];
  const body = table.tBodies[0];
  const unsorted = [...body.rows];
  headings.forEach((heading, at) => {
    const button = document.createElement("button");
    button.className = "sort";
    button.append(...heading.childNodes);
    heading.append(button);
    button.onclick = () => {
      const next = { ascending: null, descending: "ascending" };
      const state = heading.ariaSort ? next[heading.ariaSort] : "descending";
      for (const other of headings) other.ariaSort = null;
      heading.ariaSort = state;
      if (!state) return body.append(...unsorted);
      const sign = state === "ascending" ? 1 : -1;
      const key = (row) => row.cells[at].dataset.sort ?? row.cells[at].textContent.trim();
      const order = (a, b) => !a - !b || sign * (a - b || a.localeCompare(b)); // blanks go last
      body.append(...[...body.rows].sort((a, b) => order(key(a), key(b))));
    };
  });
}
