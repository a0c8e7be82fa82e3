// `nvidia-smi -q -x`: one XML document a round.
#include <pugixml.hpp>

#include "base/text.h"
#include "ingest/formats.h"
#include "ingest/nvidia_smi/smi_report.h"

namespace gpuwhy::ingest {
namespace {

constexpr std::string_view kOpening = "<nvidia_smi_log>";
constexpr std::string_view kClosing = "</nvidia_smi_log>";
constexpr size_t kLargestMib = 8;  // a GPU takes up to 64 KiB
constexpr size_t kDeepest = 16;    // real documents have 5 levels below a GPU
constexpr size_t kLongestPath = 512;

bool marks(std::string_view line) { return contains(line, kOpening) || contains(line, kClosing); }

class XmlParser final : public ReportParser {
  Result<bool> take_line(const Line& line) override {
    std::string_view text = trim(line.text);
    if (!marks(text)) {
      if (document_.empty()) return text.starts_with("<?xml") || text.starts_with("<!DOCTYPE nvidia_smi_log");
      // Other programs' lines can fall between any two. A value is alone on its line only within its element.
      const bool is_value = within_element_ && !contains(text, "<");
      if (!text.starts_with('<') && !contains(text, "</") && !is_value) return false;
      if (!is_value) within_element_ = !contains(text, "</") && !text.ends_with("/>");
    }
    while (!text.empty()) {
      const size_t closing = text.find(kClosing);
      const size_t end = closing == std::string_view::npos ? text.size() : closing + kClosing.size();
      if (auto added = add(text.substr(0, end)); !added) return fail(added.error());
      text.remove_prefix(end);
    }
    return true;
  }

  Result<> add(std::string_view text) {
    if (const size_t opening = text.rfind(kOpening); opening != std::string_view::npos) {
      end_of_input();
      text.remove_prefix(opening);
    } else if (document_.empty()) {
      return {};
    }
    if (document_.size() + text.size() > kLargestMib << 20U)
      return fail("an XML document is larger than {} MiB", kLargestMib);
    document_.append(text).push_back('\n');
    return text.ends_with(kClosing) ? read_document() : Result<>();
  }

  void end_of_input() override {
    if (!document_.empty()) leave_out();
    document_.clear();
  }

  // pugixml reads no DTD and expands no entity but XML's own five.
  Result<> read_document() {
    pugi::xml_document document;
    if (!document.load_buffer(document_.data(), document_.size(), pugi::parse_default, pugi::encoding_utf8)) {
      end_of_input();
      return {};
    }
    document_.clear();
    for (const pugi::xml_node& node : document.document_element().children()) {
      if (std::string_view(node.name()) != "gpu") {
        take_heading(node.name(), trim(node.child_value()));
        continue;
      }
      if (auto begun = begin_gpu(node.attribute("id").value()); !begun) return begun;
      if (auto read = read_children(node, "", 1); !read) return read;
    }
    end_report(false);
    return {};
  }

  Result<> read_children(const pugi::xml_node& parent, const std::string& prefix, size_t depth) {
    if (depth > kDeepest || prefix.size() > kLongestPath)
      return fail("an XML document is nested more than {} deep, or has names that are too long", kDeepest);
    const auto is_element = [](const pugi::xml_node& node) { return node.type() == pugi::node_element; };
    for (const pugi::xml_node& node : parent.children()) {
      // The supported clocks are most of a document.
      if (!is_element(node) || std::string_view(node.name()) == "supported_clocks") continue;
      const std::string path = prefix + node.name();
      auto read = node.find_child(is_element).empty() ? take_field(path, trim(node.child_value()))
                                                      : read_children(node, path + '/', depth + 1);
      if (!read) return read;
    }
    return {};
  }

  std::string document_;  // empty between two
  bool within_element_ = false;
};

}  // namespace

const LogFormat kSmiXml{"nvidia-smi-xml", "nvidia-smi -q -x", marks,
                        [](const LogOptions&) -> std::unique_ptr<LogParser> { return std::make_unique<XmlParser>(); }};

}  // namespace gpuwhy::ingest
