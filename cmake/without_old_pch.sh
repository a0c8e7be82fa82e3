#!/bin/sh
# Runs a compiler's command line, having first removed the precompiled header that it is to write, if any.
# ccache takes the old one for an input, in place of the headers, and may answer with one that was made from others.
previous=
for word; do
  case "$previous $word" in "-o "*.gch | "-o "*.pch) rm -f "$word" ;; esac
  previous=$word
done
exec "$@"
