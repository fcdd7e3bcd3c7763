// Finds the runs of frames that recursion repeats in a stack.

/** Few recursions pass through more frames, and each length costs a scan. */
const LONGEST_REPEAT = 8;
/** A run that comes only twice is as easily read in full. */
const FEWEST_REPEATS = 3;

/**
 * Splits frames into runs, taking the shortest run that repeats at each point:
 * `a b c b c b c d` becomes `a` once, `b c` three times and `d` once.
 * @template Frame
 * @param {Frame[]} frames They are compared by identity.
 * @returns {{frames: Frame[], times: number}[]}
 */
export function foldRepeats(frames) {
  const runs = [];
  let start = 0;
  while (start < frames.length) {
    const { length, times } = repeatAt(frames, start);
    runs.push({ frames: frames.slice(start, start + length), times });
    start += length * times;
  }
  return runs;
}

/**
 * @param {unknown[]} frames
 * @param {number} start
 * @returns {{length: number, times: number}}
 */
function repeatAt(frames, start) {
  for (let length = 1; length <= LONGEST_REPEAT; length++) {
    let end = start + length;
    while (end < frames.length && frames[end] === frames[end - length]) {
      end++;
    }
    const times = Math.floor((end - start) / length);
    if (times >= FEWEST_REPEATS) {
      return { length, times };
    }
  }
  return { length: 1, times: 1 };
}
