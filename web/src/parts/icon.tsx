// The icons. Each status has a shape of its own, so that none is told by colour alone.

const ring = "M8 1.75a6.25 6.25 0 1 0 0 12.5a6.25 6.25 0 1 0 0-12.5";

const paths = {
  passed: "M3 8.5l3.3 3.3L13 4.7",
  cached: "M2.5 8a5.5 5.5 0 1 0 1.7-4M2.5 2.5v2.5H5M5.8 8.2l1.7 1.7 3-3.2",
  failed: "M4 4l8 8M12 4l-8 8",
  faulted: "M9 1.5L3.5 9H8l-1 5.5L12.5 7H8z",
  crashed: "M8 2.2l6.3 11.1H1.7zM8 6.8v2.4M8 11.2v.1",
  timed_out: `${ring}M8 4.8V8l2.2 1.4`,
  flaky: "M1.8 8.5c1.7-5 4.3-5 6.2-.5s4.5 4.5 6.2-.5",
  skipped: "M4 4l5.5 4L4 12zM12 4v8",
  not_run: "M4 8h8",
  queued: "M4 2.5h8M4 13.5h8M5 2.5c0 5.5 6 5.5 6 11M11 2.5c0 5.5-6 5.5-6 11",
  running: "M8 2a6 6 0 1 1-6 6",
  cancelled: `${ring}M3.8 12.2l8.4-8.4`,
  interrupted: "M5.5 3.5v9M10.5 3.5v9",
  error: `${ring}M8 4.8v3.7M8 11v.1`,
  slower: "M8 13V3M4 7l4-4 4 4",
  faster: "M8 3v10M4 9l4 4 4-4",
  same: "M3.5 6h9M3.5 10h9",
  inconclusive: "M5.3 5.5a2.7 2.7 0 1 1 3.9 2.4C8.4 8.3 8 8.9 8 10M8 13v.1",
  missing: "M4 8h8",
  new: "M8 3.5v9M3.5 8h9",
  branch: "M4.5 2v8.5a1.75 1.75 0 1 0 .01 0M11.5 5.5a1.75 1.75 0 1 0-.01 0c0 3-7 2-7 5",
  commit: "M8 5.5a2.5 2.5 0 1 0 .01 0M1.5 8h4M10.5 8h4",
  search: "M7 2.5a4.5 4.5 0 1 0 .01 0M10.3 10.3L14 14",
  copy: "M5.5 5.5h8v8h-8zM10.5 3v-.5h-8v8H3",
  light:
    "M8 5.3a2.7 2.7 0 1 0 .01 0M8 1.2v1M8 13.8v1M1.2 8h1M13.8 8h1M3.2 3.2l.7.7M12.1 12.1l.7.7M3.2 12.8l.7-.7M12.1 3.9l.7-.7",
  dark: "M13.5 9.5A6 6 0 0 1 6.5 2.5a5.8 5.8 0 1 0 7 7z",
  leave: "M6.5 2.5h-4v11h4M6.5 8H14M11 5l3 3-3 3",
  chevron: "M6 4l4 4-4 4",
  key: "M5 7.5a3.25 3.25 0 1 0 .01 0M7.5 8.5L13.5 2.5M11.5 4.5l2 2",
  empty: "M2 9l2-6h8l2 6v4H2zM2 9h3.5l1 1.5h3l1-1.5H14",
};

export type IconName = keyof typeof paths;

export function Icon({ name }: { name: IconName }) {
  return (
    <svg class={`icon icon-${name}`} viewBox="0 0 16 16" aria-hidden="true">
      <path d={paths[name]} />
    </svg>
  );
}

export function Logo() {
  return (
    <svg class="logo" viewBox="0 0 20 20" aria-hidden="true">
      <rect width="20" height="20" rx="5" fill="#3159d9" />
      <path d="M4.5 4.5H9V9H4.5zM11 4.5h4.5V9H11zM4.5 11H9v4.5H4.5z" fill="#fff" />
      <circle cx="13.25" cy="13.25" r="2.5" fill="#ffc94d" />
    </svg>
  );
}
