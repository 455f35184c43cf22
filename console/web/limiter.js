// Runs tasks in the order given, a few at a time.

/** @type {(most: number) => <Result>(task: () => Promise<Result>) => Promise<Result>} */
export function limiter(most) {
  /** By ticket, since `shift` on a long array takes long. @type {Map<number, (value?: unknown) => void>} */
  const waiting = new Map();
  let [issued, finished] = [0, 0];
  return async (task) => {
    const ticket = issued++;
    if (ticket >= finished + most) await new Promise((resolve) => waiting.set(ticket, resolve));
    try {
      return await task();
    } finally {
      const next = most + finished++;
      waiting.get(next)?.();
      waiting.delete(next);
    }
  };
}
