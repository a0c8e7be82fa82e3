#pragma once

#include <deque>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "ingest/log_options.h"
#include "ingest/text/line_reader.h"
#include "ingest/text/timestamp.h"
#include "model/source.h"

// A log format is a file in formats/ that defines a LogFormat, and a line each in formats.h and formats.cpp there.
namespace gpuwhy::ingest {

// One round of a tool's readings. Their times are filled in later, and so is their span unless it is set.
struct LogTick {
  std::optional<Timestamp> time;
  std::vector<Observation> observations;
  std::vector<Event> events;
  std::optional<Duration> length;  // of a tick with no time, where the tool says how long it measured
};

// Turns lines into ticks. It holds no more than one tick, and does no I/O.
class LogParser {
 public:
  virtual ~LogParser() = default;

  // Whether the line is the tool's. Others are counted as skipped, or, if they are a date, give their time to the next
  // tick that has none. Blank lines are not passed. An error ends the reading, and is told with the line's number.
  virtual Result<bool> take(const Line& line) = 0;

  // There are no more lines.
  virtual Result<> finish() = 0;

  // What was assumed or left out.
  virtual std::vector<std::string> notes() const { return {}; }

  virtual bool simulated() const { return false; }

  std::deque<LogTick> ticks;  // complete, and not yet taken
};

struct LogFormat {
  std::string_view kind;   // as in JSON
  std::string_view title;  // for messages: "nvidia-smi dmon"

  // Whether this line can only be of this format, as a header or a characteristic key can. It must be quick.
  bool (*marks)(std::string_view line);

  std::unique_ptr<LogParser> (*make_parser)(const LogOptions& options);
};

std::span<const LogFormat* const> log_formats();

// Reads up to the first tick, and fails if there is none.
Result<std::unique_ptr<Source>> open_parsed_log(std::unique_ptr<os::Input> input, const LogFormat& format,
                                                const LogOptions& options);

}  // namespace gpuwhy::ingest
