// The parser trusts its input, which NVIDIA's assembler has accepted before.
#include "tokens.h"

namespace ptx {
namespace {

std::size_t place(std::size_t &used, std::size_t bytes, std::size_t alignment)
{
    std::size_t start = (used + alignment - 1) / alignment * alignment;
    used = start + bytes;
    return start;
}

struct Declaration {
    std::string space, name;
    std::size_t element = 1, count = 1, alignment = 1;

    std::size_t bytes() const { return element * count; }
};

class Parser {
  public:
    explicit Parser(const std::string &text) : tokens(tokenize(text))
    {
        const char *triples[] = {"%tid.", "%ntid.", "%ctaid.", "%nctaid."};
        for (int index = 0; index < 12; index++)
            define(triples[index / 3] + std::string(1, "xyz"[index % 3]), {TID + index});
        scopes[0].insert({{"_", {SINK}},
                          {"%laneid", {LANE}},
                          {"%warpid", {WARP}},
                          {"%lanemask_lt", {LANES_BELOW}},
                          {"%dynamic_smem_size", {DYNAMIC_BYTES}},
                          {"WARP_SZ", {ZERO, 32}}});
    }

    std::unique_ptr<Module> read()
    {
        while (at < tokens.size()) {
            if (peek() == ".entry" || peek() == ".func")
                read_function();
            else if (is_variable())
                read_variable();
            else
                at++;
        }
        return std::move(module);
    }

  private:
    std::vector<std::string> tokens;
    std::size_t at = 0;
    std::vector<std::map<std::string, Operand>> scopes{1};
    std::unique_ptr<Module> module = std::make_unique<Module>();

    const std::string &peek(int ahead = 0) { return tokens.at(at + ahead); }

    const std::string &next() { return tokens.at(at++); }

    bool accept(const char *token)
    {
        bool is_next = peek() == token;
        at += is_next;
        return is_next;
    }

    void define(const std::string &name, const Operand &value) { scopes.back()[name] = value; }

    bool is_variable()
    {
        for (const char *space : {".global", ".const", ".shared", ".local", ".param"})
            if (peek() == space)
                return true;
        return false;
    }

    Declaration read_declaration()
    {
        Declaration found{next()};
        bool is_pointer = false;
        for (Type type; peek()[0] == '.';) {
            std::string word = next().substr(1);
            is_pointer |= word == "ptr";
            if (word == "attribute") {
                at += 3;  // (.managed)
            } else if (word == "align") {
                u64 alignment = read_number(next());  // After .ptr, it is that of the target.
                found.alignment = is_pointer ? found.alignment : alignment;
            } else if (read_type(word, type)) {
                found.element = type.bytes();
            }
        }
        found.alignment = std::max(found.alignment, found.element);
        found.name = next();
        for (; accept("["); next())
            found.count *= peek() == "]" ? 0 : read_number(next());
        return found;
    }

    void read_variable()
    {
        Declaration variable = read_declaration();
        u64 address = DYNAMIC_SHARED;
        if (variable.space == ".local" || variable.space == ".param") {
            address = place(module->local_bytes, variable.bytes(), variable.alignment);
        } else if (variable.space != ".shared") {
            address = u64(read_initial_value(variable));
            module->constant_bytes += variable.space == ".const" ? variable.bytes() : 0;
        } else if (variable.count) {
            address = place(module->shared_bytes, variable.bytes(), variable.alignment);
        }
        define(variable.name, {ZERO, address, false, int(variable.bytes())});
    }

    char *read_initial_value(const Declaration &variable)
    {
        Variable placed{allocate(variable.bytes()), variable.bytes()};
        module->variables.emplace(variable.name, placed);
        char *start = placed.memory.get();
        memset(start, 0, variable.bytes());
        if (accept("=")) {
            Operand value = read_operand();
            char *to = start;
            for (const Operand &item : value.list.empty() ? std::vector{value} : value.list)
                to = (char *)mempcpy(to, &item.constant, variable.element);
        }
        return start;
    }

    std::vector<Parameter> read_parameters(bool of_kernel)
    {
        std::vector<Parameter> parameters;
        std::size_t kernel_bytes = 0;
        if (!accept("("))
            return parameters;
        for (; !accept(")"); accept(",")) {
            Declaration found = read_declaration();
            std::size_t &used = of_kernel ? kernel_bytes : module->local_bytes;
            parameters.push_back({place(used, found.bytes(), found.alignment), found.bytes()});
            define(found.name,
                   {ZERO, parameters.back().offset + (of_kernel ? KERNEL_PARAMETERS : 0)});
        }
        return parameters;
    }

    void read_function()
    {
        scopes.emplace_back();
        bool is_entry = next() == ".entry";
        auto results = read_parameters(false);
        Function &function = module->functions[next()];
        function = {is_entry, read_parameters(is_entry), results};
        while (peek() != "{" && peek() != ";")
            if (next() == ".maxntid")
                for (function.most_threads = read_number(next()); accept(",");)
                    function.most_threads *= read_number(next());
        function.shared_start = module->shared_bytes;
        if (peek() == "{")
            read_block(function.code);
        function.shared_bytes = module->shared_bytes - function.shared_start;
        scopes.pop_back();
    }

    void read_block(std::vector<Instruction> &code)
    {
        std::map<std::string, u64> labels;
        std::size_t first = code.size();
        scopes.emplace_back();
        for (next(); !accept("}");) {
            if (accept(";") || accept(":"))
                continue;
            if (peek() == "{")
                read_block(code);
            else if (accept(".reg"))
                read_registers();
            else if (is_variable())
                read_variable();
            else if (peek(1) == ":")
                labels[next()] = code.size();
            else
                code.push_back(read_instruction());
        }
        scopes.pop_back();
        for (std::size_t index = first; index < code.size(); index++)
            if (auto label = labels.find(code[index].target); label != labels.end()) {
                code[index].variant = label->second;
                code[index].target.clear();
            }
    }

    void read_registers()
    {
        while (peek()[0] == '.')
            next();
        do {
            std::string name = next();
            if (!accept("<")) {
                define(name, {module->registers++});
                continue;
            }
            for (u64 index = 0, count = read_number(next()); index < count; index++)
                define(name + std::to_string(index), {module->registers++});
            next();
        } while (accept(","));
    }

    Instruction read_instruction()
    {
        Instruction instruction;
        if (accept("@"))
            instruction.guard = read_operand();
        read_opcode(instruction);
        while (!accept(";")) {
            if (instruction.opcode == "bra" || instruction.opcode == "call" && peek() != "(")
                instruction.target = next();
            else
                instruction.operands.push_back(read_operand());
            accept(",");
        }
        if (instruction.opcode == "call")
            instruction.callee = &module->functions[instruction.target];
        instruction.run = handler_for(instruction);
        return instruction;
    }

    void read_opcode(Instruction &instruction)
    {
#define X(name) {#name, Mod::name},
        static const std::map<std::string, Mod> modifiers { PTX_MODIFIERS(X) };
#undef X
        std::string text = next();
        instruction.opcode = strtok(text.data(), ".");
        for (Type type; char *word = strtok(nullptr, ".");) {
            instruction.words.emplace_back(word, strcspn(word, ":"));
            if (auto known = modifiers.find(instruction.words.back()); known != modifiers.end())
                instruction.modifiers |= u64(1) << int(known->second);
            else if (read_type(word, type))
                instruction.types.push_back(type);
        }
    }

    Operand read_operand()
    {
        Operand operand;
        if (accept("{") || accept("(")) {
            for (; !accept("}") && !accept(")"); accept(","))
                operand.list.push_back(read_operand());
            return operand;
        }
        bool is_address = accept("["), negated = accept("!");
        operand = read_term();
        operand.negated = negated;
        if (accept("+") || peek() == "-")
            operand.constant += read_term().constant;
        if (accept("|"))
            operand.list = {operand, read_term()};
        at += is_address;
        return operand;
    }

    Operand read_term()
    {
        if (accept("-"))
            return {ZERO, -read_number(next())};
        const std::string &name = next();
        if (isdigit(name[0]))
            return {ZERO, read_number(name)};
        for (auto scope = scopes.rbegin(); scope != scopes.rend(); ++scope)
            if (auto found = scope->find(name); found != scope->end())
                return found->second;
        throw Unsupported("the operand " + name);
    }
};

}  // namespace

bool Instruction::has(const std::string &word) const
{
    return std::find(words.begin(), words.end(), word) != words.end();
}

std::unique_ptr<Module> parse(const std::string &text) { return Parser(text).read(); }

}  // namespace ptx
