#pragma once

#include <functional>
#include <map>
#include <unordered_map>

#include "collect/python/frame_chain.h"
#include "model/profile/stack.h"

namespace gpuwhy::collect::python {

// The masked text of a line; empty if it cannot be had.
using SourceLookup = std::function<std::string(const std::string& file, int line)>;

// A file's name as frames have it: masked, and not too long.
std::string path_to_show(std::string_view file);

// Turns a thread's frames into functions, files and lines. It reads no variables.
class StackReader {
 public:
  StackReader(const Interpreter& interpreter, SourceLookup source)
      : interpreter_(interpreter), chains_(interpreter), source_(std::move(source)) {}

  // Null if it could not be read.
  StackPtr read(Address thread, bool runs_python, Time now);

  // At so many bytes into a code object, as a traceback has it. Null if it could not be read.
  FramePtr frame_in(Address code, int offset, Time now);

  // Masked, and with the line's text.
  FramePtr frame_named(std::string_view function, const std::string& file, int line) const;

 private:
  // What tells one code object from the next at the same address.
  struct CodeHeader {
    Address file = 0;
    Address name = 0;
    Address line_table = 0;
    int first_line = 0;
    int64_t instructions = 0;
    Address bytecode_copies = 0;

    bool operator==(const CodeHeader&) const = default;
  };

  struct Code {
    CodeHeader header;
    std::string name;
    std::string file;
    Time first_seen;
    Time good_until;                     // without another look at its header
    std::map<int64_t, FramePtr> frames;  // by offset in the bytecode
  };

  // A frame of the last stack. Most of the next has the same, and looking each up is most of the work.
  struct Recent {
    Address code = 0;
    Address instruction = 0;
    Time good_until;
    FramePtr frame;  // null for one that is not shown
    uint64_t hash = 0;
  };

  std::optional<CodeHeader> read_header(Address address);
  Code* code_at(Address address, Time now);
  std::optional<int64_t> offset_in(const Code& code, const RawFrame& frame) const;
  FramePtr frame_at(Code& code, int64_t offset);
  std::optional<Recent> resolve(const RawFrame& raw, Time now);

  const Interpreter& interpreter_;
  FrameChainReader chains_;
  SourceLookup source_;
  Address code_type_ = 0;
  std::unordered_map<Address, Code> codes_;
  size_t frames_kept_ = 0;
  std::vector<Recent> recent_;
  std::unordered_map<uint64_t, StackPtr> stacks_;  // by the hashes of their frames, so that samples share them
};

}  // namespace gpuwhy::collect::python
