// Work of several steps stops between two of them, since only a reply tells whether a step took effect.

/** @type {(signal: AbortSignal, doneSoFar: string) => void} */
export function stopIfAsked(signal, doneSoFar) {
  if (signal.aborted) throw new Error(`Stopped. ${doneSoFar}`);
}
