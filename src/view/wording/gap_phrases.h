#pragma once

#include "view/wording/writer.h"

// What the findings about a GPU's idle time have in common.
namespace gpuwhy::view {

// "the GPU sits idle 68% of the time", with the part of the run that this goes for.
std::string idle_phrase(const Writer& out);

// The length of a step and of its gap, and whose figures these are.
void add_steps(Writer& out);

// One line, if the process is known, may be Python, and its stacks were not read.
std::string how_to_get_stacks(const Writer& out);
void advise_how_to_get_stacks(Writer& out);

// The same, or else a profiler for a program that is not Python.
void advise_how_to_see_where(Writer& out);

}  // namespace gpuwhy::view
