// Small tools for lists.

/** In the order in which the keys first come. No group is empty. */
export function groupBy<Item, Key>(items: Item[], keyOf: (item: Item) => Key): Map<Key, [Item, ...Item[]]> {
  const groups = new Map<Key, [Item, ...Item[]]>();
  for (const item of items) {
    const key = keyOf(item);
    const group = groups.get(key);
    if (group) group.push(item);
    else groups.set(key, [item]);
  }
  return groups;
}

export const distinct = <Item>(items: Item[]) => [...new Set(items)];

export const sum = (values: number[]) => values.reduce((total, value) => total + value, 0);

// Spreading a long list into Math.min would overflow the stack.
export const least = (values: number[]) => values.reduce((one, other) => Math.min(one, other), Infinity);
export const most = (values: number[]) => values.reduce((one, other) => Math.max(one, other), -Infinity);
