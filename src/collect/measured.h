#pragma once

#include <tl/expected.hpp>

#include "model/sample.h"

namespace gpuwhy::collect {

// A number from a driver, or why there is none.
using Measured = tl::expected<double, Absence>;

inline tl::unexpected<Absence> absent(Absence why = Absence::Unsupported) { return tl::unexpected(why); }

void add(Observation& observation, Metric metric, const Measured& measured, Time time, Duration span = {});

// For a GPU that was not read at all: the readings that every view shows, with the reason.
void add_unread(Observation& gpu, Absence why, Time time);

}  // namespace gpuwhy::collect
