// Shortens a long name so that it can still be told from its neighbours.

function firstDifference(one: string, other: string): number {
  let place = 0;
  while (place < one.length && one[place] === other[place]) place++;
  return place;
}

/** Replaces stretches that the name shares with its neighbours by "…", so that its differences fit in `room` letters. */
export function tellApart(name: string, neighbours: string[], room: number): string {
  const unit = Math.max(4, Math.floor(room / 8));
  const places = neighbours.map((other) => firstDifference(name, other)).sort((one, other) => one - other);
  if (name.length <= room || places.every((place) => place < room - 2 * unit)) return name;
  let [text, from, to] = ["", 0, 2 * unit];
  for (const place of places) {
    if (place - unit > to) [text, from] = [`${text}${name.slice(from, to)}…`, place - unit];
    to = Math.max(to, place + unit);
  }
  return text + name.slice(from);
}
