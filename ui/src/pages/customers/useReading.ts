import { useState, type FocusEvent } from "react";

/** Whether the pointer or the keyboard is in an element, so that its live rows can hold still. */
export function useReading() {
  const [pointer, setPointer] = useState(false);
  const [focus, setFocus] = useState(false);
  const watch = {
    // Not on enter: a list that appears under a resting pointer is not being read.
    onPointerMove: () => setPointer(true),
    onPointerLeave: () => setPointer(false),
    onFocus: (event: FocusEvent) => setFocus(event.target.matches(":focus-visible")),
    onBlur: () => setFocus(false),
  };
  return { reading: pointer || focus, watch };
}
