#include "collect/job/reported_exception.h"

#include <algorithm>

#include "base/json_reader.h"
#include "base/masked_source.h"
#include "base/safe_text.h"
#include "collect/python/stack_reader.h"

namespace gpuwhy::collect {
namespace {

constexpr size_t kLongestText = 256;

FramePtr frame_of(const JsonItem& json) {
  const std::string file = python::path_to_show(printable(json["file"].as_string()));
  const bool is_own = origin_of(file) == Origin::Own;
  return make_frame(shortened(printable(json["function"].as_string()), kLongestText), file,
                    static_cast<int>(std::clamp(json["line"].as_number().value_or(0), 0.0, 1e9)),
                    is_own ? masked_source(json["source"].as_string()) : "");
}

}  // namespace

std::optional<UncaughtException> parse_reported_exception(std::string_view json) {
  const auto root = parse_json(json);
  if (!root || (*root)["type"].as_string().empty()) return std::nullopt;
  const std::span<const JsonItem> given = (*root)["frames"].as_array();
  std::vector<FramePtr> frames;
  std::ranges::transform(given.last(std::min(given.size(), kDeepestStack)), std::back_inserter(frames), frame_of);
  return UncaughtException{(*root)["type"].as_string(), (*root)["message"].as_string(),
                           frames.empty() ? nullptr : make_stack(std::move(frames))};
}

}  // namespace gpuwhy::collect
