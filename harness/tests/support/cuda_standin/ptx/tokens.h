// The words of PTX.
#pragma once

#include <algorithm>
#include <cstring>

#include "program.h"

namespace ptx {

inline bool is_word(char c) { return isalnum(c) || (c && strchr("_$%.", c)); }

// The end of the comment or the idle directive at a position; that position if there is none.
inline std::size_t skip_idle_text(const std::string &text, std::size_t at)
{
    const std::pair<const char *, const char *> spans[] = {
        {"//", "\n"},    {"/*", "*/"},    {".loc\t", "\n"},
        {".loc ", "\n"}, {".file", "\n"}, {".pragma", ";"},
    };
    for (auto [opening, closing] : spans)
        if (!text.compare(at, strlen(opening), opening))
            return std::min(text.find(closing, at), text.size()) + strlen(closing);
    return at + bool(isspace(text[at]));
}

// A directive ends at the next dot (.reg.b32); an opcode keeps its modifiers.
inline std::size_t end_of_token(const std::string &text, std::size_t at)
{
    std::size_t end = at + 1;
    while (is_word(text[at]) && is_word(text[end]) && !(text[at] == '.' && text[end] == '.'))
        end += text.compare(end + 1, 2, "::") ? 1 : 3;
    return end;
}

inline std::vector<std::string> tokenize(const std::string &text)
{
    std::vector<std::string> tokens;
    for (std::size_t at = 0, end; at < text.size(); at = end) {
        end = skip_idle_text(text, at);
        if (end == at) {
            end = end_of_token(text, at);
            tokens.push_back(text.substr(at, end - at));
        }
    }
    return tokens;
}

inline bool read_type(const std::string &word, Type &type)
{
    if (word == "pred") {
        type = {'b', 1};
        return true;
    }
    bool is_brain = !word.compare(0, 2, "bf");
    if (word.size() < 2u + is_brain || !strchr("busf", word[0]) || !isdigit(word[1 + is_brain]))
        return false;
    type = {is_brain ? 'g' : word[0], atoi(&word[1 + is_brain]),
            word.find("x2") != word.npos ? 2 : 1};
    return true;
}

inline u64 read_number(const std::string &word)
{
    bool is_float = word.size() > 2 && word[0] == '0' && strchr("fFdD", word[1]);
    return is_float ? strtoull(&word[2], nullptr, 16) : strtoull(word.c_str(), nullptr, 0);
}

}  // namespace ptx
