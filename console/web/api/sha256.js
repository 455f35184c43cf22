// SHA-256 and HMAC. Browsers keep their own from a page that came over plain HTTP.

const BLOCK_BYTES = 64;

const PRIMES = Array.from({ length: 310 }, (_, index) => index + 2).filter((number, index, all) =>
  all.slice(0, index).every((smaller) => number % smaller),
);
/** @param {number} root */
const fraction = (root) => Math.floor((root % 1) * 2 ** 32);
const INITIAL_STATE = Int32Array.from(PRIMES.slice(0, 8), (prime) => fraction(Math.sqrt(prime)));
const ROUND_CONSTANTS = Int32Array.from(PRIMES, (prime) => fraction(Math.cbrt(prime)));

/** @type {(word: number, bits: number) => number} */
const rotate = (word, bits) => (word >>> bits) | (word << (32 - bits));

/** @param {string | Uint8Array} data */
const toBytes = (data) => (typeof data === "string" ? new TextEncoder().encode(data) : data);

/** @param {string | Uint8Array} data */
export function sha256(data) {
  const bytes = toBytes(data);
  const padded = new Uint8Array(Math.ceil((bytes.length + 9) / BLOCK_BYTES) * BLOCK_BYTES);
  padded.set(bytes);
  padded[bytes.length] = 0x80;
  const view = new DataView(padded.buffer);
  view.setBigUint64(padded.length - 8, BigInt(bytes.length * 8));

  const state = INITIAL_STATE.slice();
  const words = new Int32Array(ROUND_CONSTANTS.length);
  for (let offset = 0; offset < padded.length; offset += BLOCK_BYTES) {
    for (let index = 0; index < 16; index++) words[index] = view.getInt32(offset + index * 4);
    compress(state, words);
  }
  state.forEach((word, index) => view.setInt32(index * 4, word));
  return padded.slice(0, 32);
}

/**
 * @param {Int32Array} state
 * @param {Int32Array} words The first 16 are the block.
 */
function compress(state, words) {
  for (let index = 16; index < words.length; index++) {
    const [far, near] = [words[index - 15], words[index - 2]];
    const farMixed = rotate(far, 7) ^ rotate(far, 18) ^ (far >>> 3);
    const nearMixed = rotate(near, 17) ^ rotate(near, 19) ^ (near >>> 10);
    words[index] = words[index - 16] + farMixed + words[index - 7] + nearMixed;
  }
  let [a, b, c, d, e, f, g, h] = state;
  words.forEach((word, round) => {
    const first = h + (rotate(e, 6) ^ rotate(e, 11) ^ rotate(e, 25)) + ((e & f) ^ (~e & g)) + ROUND_CONSTANTS[round];
    const second = (rotate(a, 2) ^ rotate(a, 13) ^ rotate(a, 22)) + ((a & b) ^ (a & c) ^ (b & c));
    [a, b, c, d, e, f, g, h] = [(first + word + second) | 0, a, b, c, (d + first + word) | 0, e, f, g];
  });
  [a, b, c, d, e, f, g, h].forEach((word, index) => (state[index] += word));
}

/**
 * @param {string | Uint8Array} key
 * @param {string} message
 */
export function hmac(key, message) {
  const given = toBytes(key);
  const block = new Uint8Array(BLOCK_BYTES);
  block.set(given.length > BLOCK_BYTES ? sha256(given) : given);
  /** @type {(mask: number, rest: Uint8Array) => Uint8Array} */
  const keyed = (mask, rest) => sha256(Uint8Array.from([...block.map((byte) => byte ^ mask), ...rest]));
  return keyed(0x5c, keyed(0x36, toBytes(message)));
}

/** @param {Uint8Array} bytes */
export const hex = (bytes) => Array.from(bytes, (byte) => byte.toString(16).padStart(2, "0")).join("");
