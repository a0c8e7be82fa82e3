#pragma once

#include <memory>
#include <string>
#include <vector>

#include "model/source.h"

namespace gpuwhy::sources {

struct MergePart {
  std::unique_ptr<Source> source;
  std::string machine;     // empty unless the user has said
  bool is_remote = false;  // then it goes by `machine` whatever it calls itself, and its failure ends only itself
};

// Several files as one source, on the ticks of the slowest.
Result<std::unique_ptr<Source>> merge(std::vector<MergePart> parts, std::vector<std::string> notes = {});

}  // namespace gpuwhy::sources
