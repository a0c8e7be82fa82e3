#pragma once

#include "base/json_reader.h"
#include "base/json_writer.h"
#include "model/facts.h"

namespace gpuwhy::view {

Json facts_json(const Facts& facts);

// Passes over the names that it does not know.
Facts facts_from(const JsonItem& object);

}  // namespace gpuwhy::view
