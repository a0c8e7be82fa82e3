#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/result.h"
#include "model/sample.h"

// Single values, whichever tool logged them.
namespace gpuwhy::ingest {

// A value that no GPU can have is missing.
void add_logged(Observation& observation, Metric metric, std::optional<double> value, Duration span = {});

// Why a tool has no value, if that is what the cell says: "[N/A]", "[Unknown Error]" and the like.
std::optional<Absence> absence_in(std::string_view cell);

// An index, a count or a PID.
std::optional<int> parse_id(std::string_view text);

// The same for a GPU's or an instance's number, which is at most a million.
std::optional<int> parse_device_number(std::string_view text);

// A name from a log, safe to show and of bounded length.
std::string kept_text(std::string_view text);

// People blank out UUIDs before they share a log, which would make all its GPUs one.
bool is_blanked_uuid(std::string_view uuid);

// Text that was copied from a web page is aligned with these.
bool has_no_break_spaces(std::string_view text);
std::string with_plain_spaces(std::string_view text);

tl::unexpected<Error> refuse_ambiguous_date(std::string_view date);

inline constexpr std::string_view kCutLineNote = "The last line has no line end and may be cut, so it was left out.";

}  // namespace gpuwhy::ingest
