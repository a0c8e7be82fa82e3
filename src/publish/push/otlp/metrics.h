#pragma once

#include <protozero/pbf_writer.hpp>

#include "publish/publication.h"
#include "publish/push/counters.h"

namespace gpuwhy::publish::otlp {

// Writes the metrics of OpenTelemetry's hardware conventions to a scope, and ours for all that they lack.
void add_metrics(protozero::pbf_writer& scope, const Publication& publication, push::Counters& counters);

}  // namespace gpuwhy::publish::otlp
