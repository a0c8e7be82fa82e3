#include "view/wording/servers.h"

#include "base/text.h"
#include "base/units.h"
#include "diagnose/detect/serving/serving.h"
#include "model/servers/server_flags.h"
#include "view/wording/phrases.h"
#include "view/wording/server_phrases.h"

namespace gpuwhy::view {
namespace {

using enum ServerProduct;
using enum ServerSetting;

constexpr double kAllOnTheCpu = 0.995;

void advise_how_to_fit(Writer& out, const ServerFacts& server) {
  const auto bytes = out.facts.number(Fact::OffloadedBytes);
  // The others take a set share of the memory, and leave the rest free on purpose.
  const bool fills_the_memory = server.is(Ollama) || server.is(LlamaCpp);
  const double free = fills_the_memory ? out[Fact::MemoryFree] : 0;
  const bool has_room = below(bytes, free);
  if (const std::string option = server.value(Offload); !option.empty()) {
    out.advice("Remove {}{}.", option,
               has_room ? sprint(": the GPU has {} free", human_bytes(free)) : ", once the model fits");
    if (has_room) return;
  } else if (server.is(LlamaCpp) && has_room) {
    return out.advice("Raise {} to 999, for all layers: the GPU has {} free.", server.flag(GpuLayers),
                      human_bytes(free));
  } else if (has_room && out[Fact::OffloadedShare] >= kAllOnTheCpu) {
    return out.advice("The GPU has {} free, so {} may not have found it. Its log says why; also try: gpuwhy doctor",
                      human_bytes(free), server.title());
  } else if (has_room) {
    out.advice("The GPU now has {} free, which is enough. Load the model again{}.", human_bytes(free),
               server.is(Ollama) ? " after 'ollama stop MODEL', and check that nothing sets num_gpu" : "");
  }
  const std::string aim = bytes && !has_room ? sprint("save about {}", human_bytes(*bytes - free)) : "save memory";
  if (!fills_the_memory)
    return out.advice("To make it fit, {}: raise {}, quantize the weights, or spread them over more GPUs.", aim,
                      server.flag(MemoryShare));
  out.advice("To make it fit, {}: lower {}, set {} to q8_0, or use a smaller quantization.", aim,
             server.flag(ContextLength), server.flag(KvCacheType));
  if (server.is(Ollama) && out[Fact::RequestLimit] > 1)
    out.advice("Each parallel request has a context of its own, so lowering {} saves memory too.",
               server.flag(MaxRequests));
}

// "raise --gpu-memory-utilization (now 0.4; the GPU has 47 GiB free), or ". Empty if that would not help.
std::string way_to_a_larger_cache(const diagnose::ServerRun& server) {
  const auto product = product_of(server.server());
  const std::string_view flag = product ? flag_of(*product, MemoryShare) : "";
  const auto free = server.whole.metrics.min(Metric::MemoryFree);
  if (flag.empty() || !at_least(server.load().kv_use, 0.8) ||
      below(ratio(free, server.whole.mean(Metric::MemoryTotal)), kSpareMemory))
    return "";
  const std::string_view now = setting_of(server.server(), MemoryShare);
  return sprint("raise {}{}{}, or ", flag, now.empty() ? "" : sprint(" (now {})", now),
                free ? sprint(" to use the {} that are free", human_bytes(*free)) : "");
}

void add_stall_evidence(Writer& out) {
  out.evidence("Since {}, its counts of steps, tokens and requests have not changed.", out.when(out[Fact::Since]));
  if (out.facts.is(Fact::IsGpuSpinning)) {
    out.evidence("The GPU looks busy but does no work, which is typical when one rank waits for another.");
  } else if (const auto busy = out.facts.number(Fact::Utilization)) {
    out.evidence("The GPU is {} busy.", percent(*busy));
  }
  if (!out.finding.suspected) return;
  const ServerFacts server(out.facts);
  if (!out.facts.has(Fact::Connections) && (server.is(Vllm) || server.is(TensorRtLlm)))
    out.evidence(
        "The server may only be counting requests whose clients have disconnected. If it answers a new request, it is "
        "not hung.");
  out.evidence("{}", out.facts.number(Fact::Connections) == 0.0
                         ? "No client is connected, so the server may only be counting abandoned requests."
                         : "A very long prompt, or a kernel that is being compiled, looks the same for a while.");
}

}  // namespace

void advise_on_unknown_offload(Writer& out) {
  out.advice(
      "See how the model is split, with 'ollama ps' or llama.cpp's \"offloaded\" line. A smaller quantization or "
      "context makes it fit.");
}

void word_server_offload(Writer& out) {
  const ServerFacts server(out.facts);
  const auto share = out.facts.number(Fact::OffloadedShare);
  const bool is_a_bound = out.finding.confidence != Confidence::High && !out.facts.is(Fact::IsOneScrape);
  const std::string part = !share ? "Part of the model is"
                           : *share >= kAllOnTheCpu
                               ? "The whole model is"
                               : sprint("{}{} of the model is", is_a_bound ? "At least " : "", percent(*share));
  out.summary(
      "{} on the CPU{}.", part,
      out.finding.severity == Severity::Info ? ", which will slow its requests" : ", and each token waits for it");
  if (out.facts.has(Fact::OffloadedBytes) && out.facts.has(Fact::ModelBytes)) {
    out.evidence("{} keeps {} in the host's memory, which is many times slower than the GPU's.", server.title(),
                 human_bytes_of(out[Fact::OffloadedBytes], out[Fact::ModelBytes]));
  } else {
    out.evidence("{} keeps weights in the host's memory, which is many times slower than the GPU's.", server.title());
  }
  if (out.facts.has(Fact::ServerCpu) && out.facts.has(Fact::Utilization))
    out.evidence("The server uses {}, and the GPU is {} busy.", counted(out[Fact::ServerCpu], "core"),
                 percent(out[Fact::Utilization]));
  advise_how_to_fit(out, server);
}

void word_eager_steps(Writer& out) {
  const ServerFacts server(out.facts);
  const std::string option = server.value(Eager);
  out.summary("CUDA graphs are off, so the GPU waits for each kernel to be launched.");
  out.evidence("{} was started with {}. While {}, the GPU is {} busy.", server.title(), option,
               requests_phrase(out.facts), percent(out[Fact::Utilization]));
  if (out.facts.is(Fact::HasCounters)) out.evidence("Activity: {}.", activity_phrase(out.facts));
  out.advice("Remove {}. The server then takes longer to start, and its graphs take some GPU memory.", option);
}

void word_server_stall(Writer& out) {
  const ServerFacts server(out.facts);
  const std::string lasted = human_duration(out[Fact::LongestSeconds]);
  if (out.facts.is(Fact::HasRecovered)) {
    out.summary("Stalled for {}: {} had requests and completed no step. It later continued, or was restarted.", lasted,
                server.title());
    out.evidence("That began at {}.", out.when(out[Fact::Since]));
    return out.advice("See what the server's log says at that time.");
  }
  const char* hung = out.finding.suspected ? "Possibly hung" : "Hung";
  const std::string pattern = out.facts.text(Fact::Pattern);
  if (pattern == "no-answer") {
    out.summary("{}: {} has not answered for {}, and its GPU does no work.", hung, server.title(), lasted);
    out.evidence("At its last answer, it said that {}.", requests_phrase(out.facts));
  } else if (pattern == "one-engine") {
    out.summary("{}: one of {}'s engines has requests, and has completed no step for {}.", hung, server.title(),
                lasted);
    out.evidence("Its other engines are still working. The stall began at {}.", out.when(out[Fact::Since]));
  } else {
    out.summary("{}: {}, and {} has completed no step for {}.", hung, requests_phrase(out.facts), server.title(),
                lasted);
    add_stall_evidence(out);
  }
  if (out.finding.suspected)
    out.advise_longer_watch(out.facts.has(Fact::Pid)
                                ? "To confirm, watch for longer: gpuwhy explain --for 2m"
                                : "To confirm, run this on the server's machine: gpuwhy explain --for 2m");
  if (out.finding.where.empty() && out.facts.has(Fact::Pid) &&
      (server.is(Vllm) || server.is(Sglang) || server.is(TensorRtLlm)))
    out.advice("See where it is stuck: py-spy dump --subprocesses --pid {:.0f}", out[Fact::Pid]);
  out.advice("Look for an error in its log and in 'gpuwhy doctor --health', then restart it.");
}

void word_light_load(Writer& out) {
  const ServerFacts server(out.facts);
  if (out.facts.text(Fact::Pattern) == "between-steps") {
    out.summary("Idle between steps: the GPU is only {} busy, although {}.", percent(out[Fact::Utilization]),
                requests_phrase(out.facts));
    out.evidence("With a small model, {}'s own work on the CPU for each step can take longer than the GPU's.",
                 server.title());
    out.advice("Send more requests at once, so that each step does more, or run a second server on this GPU.");
    return out.advice("Sampling options such as log probabilities and structured output add to that work.");
  }
  out.summary("The clients send few requests: {} has room for more.", server.title());
  out.evidence(
      "On average {}{}{}.", requests_phrase(out.facts),
      out.facts.has(Fact::KvUse) ? sprint(", the KV cache is {} full", percent(out[Fact::KvUse])) : "",
      out.facts.has(Fact::Utilization) ? sprint(", and the GPU is {} busy", percent(out[Fact::Utilization])) : "");
  const bool has_few_slots =
      out.facts.has(Fact::RequestLimit) && out[Fact::RequestLimit] < out[Fact::RunningRequests] + 1;
  out.advice(
      "For more throughput, send more requests at once{}. A step with many requests takes only a little longer than a "
      "step with one.",
      has_few_slots && !server.flag(MaxRequests).empty() ? ", and raise " + server.flag(MaxRequests) : "");
  out.advice("If this is all the traffic, a smaller or shared GPU may be enough.");
}

Wording describe_server(const diagnose::ServerRun& server, diagnose::Judgement judgement) {
  const auto product = product_of(server.server());
  const std::string_view title = product ? title_of(*product) : "The server";
  const diagnose::ServerLoad load = server.load();
  const std::string requests = requests_phrase(load.running, load.waiting);
  if (judgement.verdict == diagnose::Verdict::Idle)
    return {sprint("Idle: {} has no requests. Nothing is wrong.", title)};
  if (judgement.doubt == diagnose::Doubt::UnreadServer)
    return {sprint("{} generates tokens, and does not say how many requests wait in its backend.", title),
            {},
            {"If the time to first token grows with the load, requests queue there."}};
  if (!server.has_load())
    return {sprint("{} did not say how many requests it has.", title),
            {},
            {"Run this on the server's machine while it has requests: gpuwhy explain"}};
  const bool is_a_batch = diagnose::works_off_a_batch(server);
  Wording words{is_a_batch ? sprint("{} is at its capacity: {}.", title, requests)
                : judgement.verdict == diagnose::Verdict::Healthy ? sprint("{} keeps up: {}.", title, requests)
                                                                  : sprint("{} is in use: {}.", title, requests)};
  if (is_a_batch) {
    words.evidence = {"For a batch job, a long queue and a full cache are good, and almost no work is wasted."};
    words.advice = {sprint("If people wait for these answers, {}add a replica.", way_to_a_larger_cache(server))};
  }
  if (judgement.verdict != diagnose::Verdict::Inconclusive) return words;
  const bool is_one = judgement.doubt == diagnose::Doubt::OneScrape;
  words.evidence.emplace_back(is_one
                                  ? "One scrape of the metrics cannot show whether the requests finish."
                                  : "None of the server's counters rose in this time. The requests may be long ones.");
  words.advice.insert(words.advice.begin(), is_one
                                                ? "Watch the server over time: gpuwhy explain http://HOST:PORT/metrics"
                                                : "Watch for longer, with --for 2m.");
  return words;
}

}  // namespace gpuwhy::view
