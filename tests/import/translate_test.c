#include "import/programs.h"

#define MATRIX "%m = stablehlo.constant dense<[[1, 2, 3], [4, 5, 6]]> : tensor<2x3xi32>\n"
#define SQUARE "%s = stablehlo.constant dense<[[1, 2], [3, 4]]> : tensor<2x2xi32>\n"
#define SIZES "%one = stablehlo.constant dense<1> : tensor<2xi32>\n%sizes = stablehlo.add %one, %one : tensor<2xi32>\n"
#define IN_MAIN(ops) "func.func @main(%x: tensor<2xi32>, %k: tensor<i32>) {\n" ops "\nreturn\n}"

TEST(tuples_are_flattened) {
    const frit_function *function =
        read_program(arena, "func.func @main(%t: tuple<tensor<f32>, tuple<>, tuple<tensor<i8>, tensor<i1>>>) -> "
                            "tuple<tensor<i1>, tensor<f32>> {\n"
                            "%0 = stablehlo.get_tuple_element %t[2] : (tuple<tensor<f32>, tuple<>, tuple<tensor<i8>, "
                            "tensor<i1>>>) -> tuple<tensor<i8>, tensor<i1>>\n"
                            "%1 = stablehlo.get_tuple_element %0[1] : (tuple<tensor<i8>, tensor<i1>>) -> tensor<i1>\n"
                            "%2 = stablehlo.constant dense<1.0> : tensor<f32>\n"
                            "%3 = stablehlo.tuple %1, %2 : tuple<tensor<i1>, tensor<f32>>\nreturn %3 : "
                            "tuple<tensor<i1>, tensor<f32>>\n}")
            .main;
    CHECK(function->parameter_count == 3 && function->result_count == 2 && function->results[0] == function->nodes[2]);
}

TEST(a_long_tuple_can_be_taken_apart) {
    enum { LENGTH = 5000 };
    frit_text type = {.arena = arena}, ops = {.arena = arena};
    for (int i = 0; i < LENGTH; i++) {
        frit_text_printf(&type, "%stensor<i8>", i ? ", " : "");
        frit_text_printf(&ops, "%%%d = stablehlo.get_tuple_element %%t[%d] : (!t) -> tensor<i8>\n", i, i);
    }
    const char *text =
        frit_format(arena, "!t = tuple<%s>\nfunc.func @main(%%t: !t) -> tensor<i8> { %s return %%%d : tensor<i8> }",
                    frit_text_str(&type).data, frit_text_str(&ops).data, LENGTH - 1);
    CHECK_EQ(read_program(arena, text).main->results[0]->id, LENGTH - 1);
}

TEST(regions_take_what_they_capture) {
    const char *body =
        "%zero = stablehlo.constant dense<0> : tensor<i32>\n%c = stablehlo.constant dense<3> : tensor<i32>\n"
        "%six = stablehlo.add %c, %c : tensor<i32>\n%nine = stablehlo.multiply %c, %c : tensor<i32>\n"
        "%limit = stablehlo.multiply %six, %c : tensor<i32>\n"
        "%r = stablehlo.while(%i = %zero) : tensor<i32> cond {\n"
        "  %go = stablehlo.compare LT, %i, %limit : (tensor<i32>, tensor<i32>) -> tensor<i1>\n  stablehlo.return %go : "
        "tensor<i1>\n"
        "} do {\n  %first = stablehlo.compare LT, %i, %c : (tensor<i32>, tensor<i32>) -> tensor<i1>\n"
        "  %step = \"stablehlo.if\"(%first) ({ stablehlo.return %six : tensor<i32> }, { stablehlo.return %nine : "
        "tensor<i32> })"
        " : (tensor<i1>) -> tensor<i32>\n"
        "  %next = stablehlo.add %i, %step : tensor<i32>\n  stablehlo.return %next : tensor<i32>\n}";
    check_result(arena, body, "24", "tensor<i32>");
    CHECK_REFUSED(
        IN_MAIN(
            "%0 = stablehlo.reduce(%x init: %k) across dimensions = [0] : (tensor<2xi32>, tensor<i32>) -> tensor<i32>\n"
            "reducer(%a: tensor<i32>, %b: tensor<i32>) { stablehlo.return %k : tensor<i32> }"),
        "comes from outside the region");
}

TEST(a_callee_is_translated_once_and_may_not_recurse) {
    const frit_function *function =
        read_program(arena,
                     "func.func @f(%a: tensor<i8>) -> tensor<i8> { return %a : tensor<i8> }\n"
                     "func.func @main(%a: tensor<i8>) -> tensor<i8> {\n%0 = call @f(%a) : (tensor<i8>) -> tensor<i8>\n"
                     "%1 = stablehlo.composite \"my.op\" %0 {decomposition = @f} : (tensor<i8>) -> tensor<i8>\nreturn "
                     "%1 : tensor<i8> }")
            .main;
    CHECK(function->results[0]->operands[0]->regions[0] == find_node(function, FRIT_OP_CALL)->regions[0]);
    CHECK_REFUSED(
        "func.func @f() { call @main() : () -> () return }\nfunc.func @main() { call @f() : () -> () return }",
        "@main calls itself");
    CHECK_REFUSED(IN_MAIN("call @absent() : () -> ()"), "@absent is not defined");
}

TEST(chains_of_calls_are_bounded) {
    frit_text chain = {.arena = arena}, entry = {.arena = arena}, doubling = {.arena = arena};
    frit_text_printf(&chain, "func.func @f0() { return }\n");
    for (int i = 0; i < 300; i++) {
        frit_text_printf(&chain, "func.func @f%d() { call @f%d() : () -> () return }\n", i + 1, i);
        frit_text_printf(&entry, "call @f%d() : () -> ()\n", i);
    }
    frit_text_printf(&chain, "func.func @main() { %s return }", frit_text_str(&entry).data);
    CHECK_REFUSED(frit_text_str(&chain).data, "nest more than 200 deep");

    frit_text_printf(&doubling, "!e0 = tuple<>\n");
    for (int i = 0; i < 16; i++)
        frit_text_printf(&doubling, "!e%d = tuple<!e%d, !e%d>\n", i + 1, i, i);
    frit_text_printf(&doubling, "func.func @f0(%%a: tensor<?xi8>, %%e: !e16) { return }\n");
    for (int i = 0; i < 60; i++) {
        const char *call = frit_format(arena, "call @f%d(%%a, %%e) : (tensor<?xi8>, !e16) -> ()", i);
        frit_text_printf(&doubling, "func.func @f%d(%%a: tensor<?xi8>, %%e: !e16) { %s %s return }\n", i + 1, call,
                         call);
    }
    frit_text_printf(
        &doubling,
        "func.func @main(%%a: tensor<1xi8>, %%e: !e16) { call @f60(%%a, %%e) : (tensor<1xi8>, !e16) -> () return }");
    CHECK_REFUSED(frit_text_str(&doubling).data, "ops and values");
}

TEST(a_wider_region_promotes_the_operands) {
    check_result(
        arena,
        "%x = stablehlo.constant dense<100> : tensor<3xi8>\n%z = stablehlo.constant dense<0> : tensor<i8>\n"
        "%r = stablehlo.reduce(%x init: %z) across dimensions = [0] : (tensor<3xi8>, tensor<i8>) -> tensor<i32>\n"
        "reducer(%a: tensor<i32>, %b: tensor<i32>) { %s = stablehlo.add %a, %b : tensor<i32> stablehlo.return %s : "
        "tensor<i32> }",
        "300", "tensor<i32>");
}

TEST(legacy_ops) {
    check_result(arena, SQUARE "%r = stablehlo.broadcast %s, sizes = [2] : (tensor<2x2xi32>) -> tensor<2x2x2xi32>",
                 "[[[1, 2], [3, 4]], [[1, 2], [3, 4]]]", "tensor<2x2x2xi32>");
    check_result(arena,
                 SQUARE MATRIX "%r = stablehlo.dot %s, %m : (tensor<2x2xi32>, tensor<2x3xi32>) -> tensor<2x3xi32>",
                 "[[9, 12, 15], [19, 26, 33]]", "tensor<2x3xi32>");
    check_result(arena,
                 MATRIX "%i = stablehlo.constant dense<[[2, 0], [1, 1]]> : tensor<2x2xi32>\n"
                        "%r = \"stablehlo.torch_index_select\"(%m, %i) {dim = 1, batch_dims = 1} : (tensor<2x3xi32>, "
                        "tensor<2x2xi32>) -> tensor<2x2xi32>",
                 "[[3, 1], [5, 5]]", "tensor<2x2xi32>");
    check_result(arena,
                 MATRIX "%i = stablehlo.constant dense<[[1], [0]]> : tensor<2x1xi32>\n"
                        "%r = \"stablehlo.torch_index_select\"(%m, %i) {dim = 0, batch_dims = 0} : (tensor<2x3xi32>, "
                        "tensor<2x1xi32>) -> tensor<2x1x3xi32>",
                 "[[[4, 5, 6]], [[1, 2, 3]]]", "tensor<2x1x3xi32>");
}

TEST(einsum) {
    check_result(
        arena,
        SQUARE MATRIX
        "%r = stablehlo.einsum %s, %m, config = \"ab,bc->ca\" : (tensor<2x2xi32>, tensor<2x3xi32>) -> tensor<3x2xi32>",
        "[[9, 19], [12, 26], [15, 33]]", "tensor<3x2xi32>");
    check_result(arena,
                 SQUARE MATRIX "%r = stablehlo.einsum %s, %m, config = \"...b,...c->...\" : (tensor<2x2xi32>, "
                               "tensor<2x3xi32>) -> tensor<2xi32>",
                 "[18, 105]", "tensor<2xi32>");
    check_result(arena,
                 SQUARE "%r = stablehlo.unary_einsum %s, config = \"aa->a\" : (tensor<2x2xi32>) -> tensor<2xi32>",
                 "[1, 4]", "tensor<2xi32>");
    CHECK_REFUSED(IN_MAIN("%r = stablehlo.unary_einsum %x, config = \"ab->a\" : (tensor<2xi32>) -> tensor<2xi32>"),
                  "label each dimension");
    CHECK_REFUSED(IN_MAIN("%r = stablehlo.unary_einsum %x, config = \"a->a,a\" : (tensor<2xi32>) -> tensor<2xi32>"),
                  "the labels of one result");
}

TEST(an_einsum_sums_in_its_wider_result_type) {
    for (int rank = 1; rank <= 2; rank++) {
        const char *type = rank == 1 ? "tensor<2xi8>" : "tensor<2x2xi8>";
        check_result(arena,
                     frit_format(arena,
                                 "%%x = stablehlo.constant dense<100> : %s\n"
                                 "%%y = stablehlo.constant dense<100> : tensor<2xi8>\n"
                                 "%%r = stablehlo.einsum %%x, %%y, config = \"%s\" : (%s, tensor<2xi8>) -> tensor<i32>",
                                 type, rank == 1 ? "a,b->" : "ab,b->", type),
                     "40000", "tensor<i32>");
    }
}

#define MAP(ops)                                                                                            \
    SQUARE "%r = \"stablehlo.map\"(%s) ({ ^bb0(%a: tensor<i32>):\n" ops                                     \
           "\nstablehlo.return %b : tensor<i32> }) {dimensions = array<i64: 0, 1>} : (tensor<2x2xi32>) -> " \
           "tensor<2x2xi32>"

TEST(map_takes_any_body) {
    check_result(arena, MAP("%c = stablehlo.constant dense<5> : tensor<i32>\n%b = stablehlo.add %a, %c : tensor<i32>"),
                 "[[6, 7], [8, 9]]", "tensor<2x2xi32>");
    check_result(arena,
                 MAP("%v = stablehlo.broadcast %a, sizes = [3] : (tensor<i32>) -> tensor<3xi32>\n"
                     "%b = stablehlo.dot %v, %v : (tensor<3xi32>, tensor<3xi32>) -> tensor<i32>"),
                 "[[3, 12], [27, 48]]", "tensor<2x2xi32>");
}

/* The first feature has the mean 3 and the variance 6, and the second 1 and 6. With epsilon, the deviations are 3. */
#define NORM                                                                                                    \
    "%x = stablehlo.constant dense<[[0.0, 4.0], [3.0, 1.0], [6.0, -2.0]]> : tensor<3x2xf32>\n"                  \
    "%scale = stablehlo.constant dense<[2.0, 4.0]> : tensor<2xf32>\n%offset = stablehlo.constant dense<1.0> : " \
    "tensor<2xf32>\n"                                                                                           \
    "%y, %mean, %variance = \"stablehlo.batch_norm_training\"(%x, %scale, %offset) {epsilon = 3.0 : f32, "      \
    "feature_index = 1}"                                                                                        \
    " : (tensor<3x2xf32>, tensor<2xf32>, tensor<2xf32>) -> (tensor<3x2xf32>, tensor<2xf32>, tensor<2xf32>)\n"

TEST(batch_normalisation) {
    const char *normalised = "[[-1.0, 5.0], [1.0, 1.0], [3.0, -3.0]]";
    check_result(arena, NORM "%r = stablehlo.convert %y : tensor<3x2xf32>", normalised, "tensor<3x2xf32>");
    check_result(arena,
                 NORM
                 "%r = \"stablehlo.batch_norm_inference\"(%x, %scale, %offset, %mean, %variance) {epsilon = 3.0 : f32, "
                 "feature_index = 1}"
                 " : (tensor<3x2xf32>, tensor<2xf32>, tensor<2xf32>, tensor<2xf32>, tensor<2xf32>) -> tensor<3x2xf32>",
                 normalised, "tensor<3x2xf32>");
    check_result(arena,
                 NORM "%g = stablehlo.constant dense<[[9.0, 0.0], [0.0, 9.0], [0.0, 0.0]]> : tensor<3x2xf32>\n"
                      "%r, %a, %b = \"stablehlo.batch_norm_grad\"(%x, %scale, %mean, %variance, %g) {epsilon = 3.0 : "
                      "f32, feature_index = 1}"
                      " : (tensor<3x2xf32>, tensor<2xf32>, tensor<2xf32>, tensor<2xf32>, tensor<3x2xf32>) -> "
                      "(tensor<3x2xf32>, tensor<2xf32>, tensor<2xf32>)",
                 "[[2.0, -4.0], [-2.0, 8.0], [0.0, -4.0]]", "tensor<3x2xf32>");
}

/* The batch has more elements than f16 can count. */
#define LARGE_NORM                                                                                       \
    "%x = stablehlo.constant dense<0.5> : tensor<70000x1xf16>\n"                                         \
    "%one = stablehlo.constant dense<1.0> : tensor<1xf16>\n"                                             \
    "%y, %mean, %variance = \"stablehlo.batch_norm_training\"(%x, %one, %one) {epsilon = 1.0 : f32, "    \
    "feature_index = 1} : (tensor<70000x1xf16>, tensor<1xf16>, tensor<1xf16>) -> (tensor<70000x1xf16>, " \
    "tensor<1xf16>, tensor<1xf16>)\n"

TEST(a_large_batch_of_narrow_floats_has_its_mean) {
    check_result(arena, LARGE_NORM "%r = stablehlo.convert %mean : tensor<1xf16>", "0.5", "tensor<1xf16>");
    check_result(arena,
                 LARGE_NORM
                 "%r, %a, %b = \"stablehlo.batch_norm_grad\"(%x, %one, %mean, %variance, %x) {epsilon = "
                 "1.0 : f32, feature_index = 1} : (tensor<70000x1xf16>, tensor<1xf16>, tensor<1xf16>, "
                 "tensor<1xf16>, tensor<70000x1xf16>) -> (tensor<70000x1xf16>, tensor<1xf16>, tensor<1xf16>)",
                 "0.0", "tensor<70000x1xf16>");
}

TEST(shapes_that_fold_are_static) {
    check_result(arena,
                 SIZES "%i = stablehlo.dynamic_iota %sizes, dim = 1 : (tensor<2xi32>) -> tensor<?x?xi32>\n"
                       "%n = stablehlo.get_dimension_size %i, dim = 0 : (tensor<?x?xi32>) -> tensor<i32>\n"
                       "%count = stablehlo.multiply %n, %n : tensor<i32>\n%flat = stablehlo.reshape %count : "
                       "(tensor<i32>) -> tensor<1xi32>\n"
                       "%r = stablehlo.dynamic_reshape %i, %flat : (tensor<?x?xi32>, tensor<1xi32>) -> tensor<4xi32>",
                 "[0, 1, 0, 1]", "tensor<4xi32>");
    check_result(arena,
                 SIZES MATRIX "%r = stablehlo.real_dynamic_slice %m, %one, %sizes, %one"
                              " : (tensor<2x3xi32>, tensor<2xi32>, tensor<2xi32>, tensor<2xi32>) -> tensor<1x1xi32>",
                 "5", "tensor<1x1xi32>");
    frit_module moving = read_program(
        arena, "func.func @main(%x: tensor<9x9xi32>, %at: tensor<2xi32>) -> tensor<?x?xi32> {\n" SIZES
               "%end = stablehlo.add %at, %sizes : tensor<2xi32>\n%r = stablehlo.real_dynamic_slice %x, %at, %end, %one"
               " : (tensor<9x9xi32>, tensor<2xi32>, tensor<2xi32>, tensor<2xi32>) -> tensor<?x?xi32>\nreturn %r : "
               "tensor<?x?xi32> }");
    CHECK(frit_ints_equal(find_node(moving.main, FRIT_OP_DYNAMIC_SLICE)->type.shape, FRIT_INTS(2, 2)));
}

TEST(a_slice_whose_limit_varies_has_its_declared_size) {
    frit_module module = read_program(
        arena, "func.func @main(%x: tensor<9xi32>, %at: tensor<1xi32>, %n: tensor<1xi32>) -> tensor<2xi32> {\n"
               "%one = stablehlo.constant dense<1> : tensor<1xi32>\n%end = stablehlo.add %at, %n : tensor<1xi32>\n"
               "%r = stablehlo.real_dynamic_slice %x, %at, %end, %one"
               " : (tensor<9xi32>, tensor<1xi32>, tensor<1xi32>, tensor<1xi32>) -> tensor<2xi32>\n"
               "return %r : tensor<2xi32> }");
    CHECK(frit_ints_equal(find_node(module.main, FRIT_OP_DYNAMIC_SLICE)->type.shape, FRIT_INTS(2)));
}

TEST(a_function_that_is_put_in_place_returns_what_it_declares) {
    CHECK_REFUSED("func.func @f(%a: tensor<?xi32>) -> tensor<?xf32> { return %a : tensor<?xi32> }\n" IN_MAIN(
                      "%0 = call @f(%x) : (tensor<2xi32>) -> tensor<2xi32>"),
                  "declared as tensor<?xf32>, but is tensor<2xi32>");
}

#define TOP_K(largest)                                                                                 \
    "%x = stablehlo.constant dense<[1, 4, 2]> : tensor<3xi32>\n"                                       \
    "%r, %i = stablehlo.custom_call @mhlo.topk(%x) {mhlo.attributes = {k = 2, largest = " largest "}}" \
    " : (tensor<3xi32>) -> (tensor<2xi32>, tensor<2xi32>)"

TEST(a_top_k_of_the_smallest_is_refused) {
    check_result(arena, TOP_K("true"), "[4, 2]", "tensor<2xi32>");
    CHECK_REFUSED("func.func @main() {\n" TOP_K("false") "\nreturn }", "not the smallest");
}

TEST(what_is_not_supported_is_named) {
    CHECK_REFUSED(IN_MAIN("%0 = stablehlo.dynamic_iota %x, dim = 0 : (tensor<2xi32>) -> tensor<?x?xi32>"),
                  "known only at run time");
    CHECK_REFUSED("func.func @main(%x: tensor<?xf32>) { return }", "tensor<?xf32> is known only at run time");
    CHECK_REFUSED("func.func @main(%x: tensor<2x!quant.any<i8:f32>>) { return }", "the type !quant.any");
    CHECK_REFUSED("module attributes {mhlo.num_partitions = 4 : i32} { func.func @main() { return } }",
                  "several devices");
    CHECK_REFUSED(
        IN_MAIN(
            "%0 = \"stablehlo.all_gather\"(%x) {all_gather_dim = 0, replica_groups = dense<[[0, 1]]> : tensor<1x2xi64>}"
            " : (tensor<2xi32>) -> tensor<4xi32>"),
        "several devices");
    CHECK_REFUSED(
        IN_MAIN("%0 = \"stablehlo.cross-replica-sum\"(%x) {replica_groups = "
                "#stablehlo.replica_group_mesh_axes<mesh = #stablehlo.mesh<axes = [<name = \"x\", size = 2>]>,"
                " axes = [#stablehlo.axis_ref<name = \"x\">]>} : (tensor<2xi32>) -> tensor<2xi32>"),
        "several devices");
}

#define MANUAL(size)                                                                                                  \
    "sdy.mesh @mesh = <[\"a\"=" size "]>\nfunc.func @main(%x: tensor<2xi32>) -> tensor<2xi32> {\n"                    \
    "%0 = sdy.sharding_constraint %x <@mesh, [{\"a\"}]> : tensor<2xi32>\n"                                            \
    "%1 = sdy.manual_computation(%0) in_shardings=[<@mesh, [{}]>] out_shardings=[<@mesh, [{}]>] manual_axes={\"a\"} " \
    "(%a: tensor<2xi32>) {\n"                                                                                         \
    "%2 = stablehlo.custom_call @Sharding(%a) : (tensor<2xi32>) -> tensor<2xi32>\nsdy.return %2 : tensor<2xi32>\n"    \
    "} : (tensor<2xi32>) -> tensor<2xi32>\nreturn %1 : tensor<2xi32> }"

TEST(one_device_needs_no_sharding) {
    CHECK_EQ(read_program(arena, MANUAL("1")).main->node_count, 1);
    CHECK_REFUSED(MANUAL("2"), "several devices");
    check_result(arena,
                 SQUARE "%r = \"stablehlo.collective_permute\"(%s) {source_target_pairs = dense<> : tensor<0x2xi64>}"
                        " : (tensor<2x2xi32>) -> tensor<2x2xi32>",
                 "0", "tensor<2x2xi32>");
}

TEST(shape_assertions_are_checked) {
    CHECK_REFUSED(
        IN_MAIN("%no = stablehlo.constant dense<false> : tensor<i1>\n%n = stablehlo.constant dense<7> : tensor<i32>\n"
                "stablehlo.custom_call @shape_assertion(%no, %n) {error_message = \"b = {0} is {odd}\"} : (tensor<i1>, "
                "tensor<i32>) -> ()"),
        "b = 7 is {odd}");
}

TEST(a_send_is_an_effect_on_its_channel) {
    frit_module module =
        read_program(arena, IN_MAIN("%t = stablehlo.create_token : !stablehlo.token\n"
                                    "%0 = \"stablehlo.send\"(%x, %t) {channel_handle = "
                                    "#stablehlo.channel_handle<handle = 5, type = 2>, is_host_transfer = true}"
                                    " : (tensor<2xi32>, !stablehlo.token) -> !stablehlo.token"));
    const frit_custom_call_attrs *call = find_node(module.main, FRIT_OP_CUSTOM_CALL)->attrs.custom_call;
    CHECK(frit_str_is(call->call_target_name, "frit.send") && call->has_side_effect);
    CHECK_EQ(*(const int64_t *)frit_attribute_find(call->backend_config, "channel_id")->bytes.data, 5);
    CHECK_EQ(frit_attribute_find(call->backend_config, "is_host_transfer")->bytes.data[0], 1);
}

TEST(tensorflows_aliases_are_donations) {
    frit_module module = read_program(
        arena, "module attributes {mhlo.input_output_alias = [{alias = {kind = \"may_alias\", "
               "parameter_index = array<i64>, parameter_number = 1 : i64}, output_index = array<i64: 0>}]} {\n"
               "func.func @main(%a: tensor<i8>, %b: tensor<i8>) -> (tensor<i8>, tensor<i8>) { return %b, %a : "
               "tensor<i8>, tensor<i8> } }");
    CHECK(!module.parameters[0].donated && module.parameters[1].donated && module.parameters[1].alias == 0);
}
