#include "align/render.h"

#include <charconv>

namespace arnlu::align {
namespace {

constexpr std::size_t kEntityBytes = 112;  // the most that one entry takes, apart from its label
constexpr std::string_view kValueKey = R"(,"value":)", kRoleKey = R"(,"role":)", kTimeKey = R"(,"time":[)";

// Writes into room that has been made beforehand.
struct Writer {
  char* at;

  Writer& operator<<(std::string_view text) {
    at = std::copy(text.begin(), text.end(), at);
    return *this;
  }
  Writer& operator<<(int number) {
    at = std::to_chars(at, at + 11, number).ptr;
    return *this;
  }

  void score(float value) {
    const int thousandths = static_cast<int>(value * 1000 + 0.5f);
    if (thousandths >= 1000) {
      *this << "1.0";
      return;
    }
    // The 1 keeps the leading zeros, and then gives way to the point.
    *this << "0" << 1000 + thousandths;
    at[-4] = '.';
  }
  void end_list() {
    if (at[-1] == ',') --at;
    *this << "]";
  }
};

}  // namespace

void render_row(const InputFields& input, std::span<const Entity> entities, std::span<const Transfer> transfers,
                const std::deque<std::string>& labels, std::string& out) {
  out += input.json;
  std::size_t room = 40;
  for (const Entity& entity : entities) room += kEntityBytes + labels[entity.label].size();
  for (const Meaning& meaning : input.meanings)
    room += kValueKey.size() + meaning.value.size() + kRoleKey.size() + meaning.role.size();
  for (const Transfer& transfer : transfers) {
    if (const auto time = input.word_times.of(transfer.characters))
      room += kTimeKey.size() + time->from.json.size() + time->to.json.size() + 2;
  }
  out.resize(out.size() + room);
  Writer writer{out.data() + out.size() - room};

  writer << R"(,"asr_entities":[)";
  auto meaning = input.meanings.begin();
  for (int source = 0; source < static_cast<int>(entities.size()); ++source) {
    const auto [fate, span, score] = transfers[source];
    if (fate != Fate::kKept) continue;
    writer << R"({"start":)" << span.begin << R"(,"end":)" << span.end << R"(,"label":)"
           << labels[entities[source].label];
    while (meaning != input.meanings.end() && meaning->entity < source) ++meaning;
    if (meaning != input.meanings.end() && meaning->entity == source) {
      if (!meaning->value.empty()) writer << kValueKey << meaning->value;
      if (!meaning->role.empty()) writer << kRoleKey << meaning->role;
    }
    writer << R"(,"source":)" << source << R"(,"score":)";
    writer.score(score);
    if (const auto time = input.word_times.of(span))
      writer << kTimeKey << time->from.json << "," << time->to.json << "]";
    writer << "},";
  }
  writer.end_list();
  writer << R"(,"dropped":[)";
  for (int source = 0; source < static_cast<int>(entities.size()); ++source) {
    if (transfers[source].fate == Fate::kKept) continue;
    writer << R"({"source":)" << source << R"(,"reason":")" << kFateNames[static_cast<int>(transfers[source].fate)]
           << R"("},)";
  }
  writer.end_list();
  writer << "}\n";
  out.resize(writer.at - out.data());
}

}  // namespace arnlu::align
