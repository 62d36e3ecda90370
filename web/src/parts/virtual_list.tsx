// A list of any length that scrolls with the page, of which only the rows near the window exist.
import type { VNode } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";

/** As `.case-row` has it. */
const rowHeight = 34;
const spareRows = 12;

/** Browsers cannot lay out a box much taller than this. A longer list is scrolled through faster. */
const mostHeight = 12_000_000;

export function VirtualList<Row>({ rows, render }: { rows: Row[]; render: (row: Row, place: number) => VNode }) {
  const box = useRef<HTMLDivElement>(null);
  const [{ first, top }, setWindow] = useState({ first: 0, top: 0 });
  const height = Math.min(mostHeight, rows.length * rowHeight);

  useLayoutEffect(() => {
    function place() {
      const range = Math.max(1, height - innerHeight);
      const scrolled = Math.min(range, Math.max(0, -(box.current?.getBoundingClientRect().top ?? 0)));
      const skipped = (scrolled / range) * (rows.length * rowHeight - height);
      const row = Math.max(0, Math.floor((scrolled + skipped) / rowHeight) - spareRows);
      setWindow({ first: row, top: row * rowHeight - skipped });
    }
    place();
    const listening = new AbortController();
    for (const name of ["scroll", "resize"]) addEventListener(name, place, { signal: listening.signal });
    return () => listening.abort();
  }, [rows.length]);

  const shown = rows.slice(first, first + Math.ceil(innerHeight / rowHeight) + 2 * spareRows);
  return (
    <div ref={box} class="virtual" style={{ height: `${height}px` }}>
      <div role="list" style={{ paddingTop: `${top}px` }}>
        {shown.map((row, place) => render(row, first + place))}
      </div>
    </div>
  );
}
