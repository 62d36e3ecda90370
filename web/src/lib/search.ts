// What a search box matches.

/** Text matches if it has every word of the search, in any letter case. */
export function matcher(search = ""): (text: string) => boolean {
  const wanted = search.toLowerCase().split(/\s+/).filter(Boolean);
  if (wanted.length === 0) return () => true;
  return (text) => {
    const lower = text.toLowerCase();
    return wanted.every((word) => lower.includes(word));
  };
}
