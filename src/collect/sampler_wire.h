#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/result.h"
#include "model/sample.h"

// Samples on their way from the sampler process to its parent. Both are the same program, so readings travel as they
// lie in memory, and an entity is described only if the sample before did not have it. A frame of the recording format
// for each tick would be a fifth of all that watching costs.
namespace gpuwhy::collect {

class SampleSender {
 public:
  std::string message_of(const Sample& sample);

 private:
  std::vector<EntityPtr> before_;
};

class SampleReceiver {
 public:
  // Removes the first message from `bytes`; nothing if it has not all come. Safe on any bytes, since a driver's library
  // can write anywhere in the sampler's memory.
  Result<std::optional<Sample>> take(std::string& bytes);

 private:
  std::vector<EntityPtr> before_;
};

}  // namespace gpuwhy::collect
